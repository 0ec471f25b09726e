"""What a rule is, and the registry of all of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import cleandoc
from typing import Generic, NamedTuple, TypeVar

from tsmon.model.curves import Curves
from tsmon.model.run import Run
from tsmon.model.verdict import Severity, Status


class Sign(NamedTuple):
    """What a rule has seen. The framework makes a Finding of it."""

    metric: str | None
    first_step: int
    last_step: int
    message: str
    advice: str
    active: bool = True
    """False once the run is back to normal, which lowers the severity by one level."""
    severity: Severity | None = None
    """If it is not the rule's own."""


CurveCheck = Callable[[Curves], Iterable[Sign]]
RunCheck = Callable[[Run, Status], Iterable[Sign]]
Check = TypeVar("Check", CurveCheck, RunCheck)


@dataclass(frozen=True)
class Rule(Generic[Check]):
    name: str
    severity: Severity
    check: Check
    follows: tuple[str, ...]
    """The rules that explain this one when they fire over the same steps, the likeliest first."""
    spoils: bool
    """Whether the checkpoints after its onset are worse than those before."""

    @property
    def page(self) -> list[str]:
        """The paragraphs of its docstring: a summary, then some that begin with a heading and a colon."""
        return [
            " ".join(paragraph.split())
            for paragraph in cleandoc(self.check.__doc__ or self.name).split("\n\n")
        ]


CURVE_RULES: dict[str, Rule[CurveCheck]] = {}
RUN_RULES: dict[str, Rule[RunCheck]] = {}


def curve_rule(
    name: str, severity: Severity, *, follows: tuple[str, ...] = (), spoils: bool = True
) -> Callable[[CurveCheck], CurveCheck]:
    """Register a rule that judges the history alone. It must hold on every prefix of a run."""

    def register(check: CurveCheck) -> CurveCheck:
        CURVE_RULES[name] = Rule(name, severity, check, follows, spoils)
        return check

    return register


def run_rule(name: str, severity: Severity) -> Callable[[RunCheck], RunCheck]:
    """Register a rule that judges the process, the clock or the disk."""

    def register(check: RunCheck) -> RunCheck:
        RUN_RULES[name] = Rule(name, severity, check, (), spoils=False)
        return check

    return register
