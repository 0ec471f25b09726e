"""The rules' pages, laid out for `tsmon explain`, the app and docs/rules.md."""

import re
from typing import NamedTuple

from tsmon.health import policy, stats, training
from tsmon.health.rules import RULES
from tsmon.model.report import SEVERITIES
from tsmon.text.lines import BLANK, Line, line, wrap

# Below this width, a summary beside its rule's name would have room for only a few words a line.
_SIDE_BY_SIDE_WIDTH = 70
_GAP = "  "

_LEVELS = (
    "An error means that GPU time is being wasted, a warning is worth a look, and a note is "
    "context. A finding is active while its condition holds. Once the run is back to normal, the "
    "finding stays listed, one level lower. If one finding causes others, the screen and the "
    "alerts lead with that root cause. Where a rule counts logs, it means the entries that the "
    "Trainer writes every `logging_steps`."
)


class Paragraph(NamedTuple):
    """One part of a rule's page, such as "Fires on"."""

    heading: str
    text: str


class RulePage(NamedTuple):
    """A rule's page, split into its summary and its paragraphs."""

    summary: str
    paragraphs: list[Paragraph]


# Each heading is a term that the pages use without defining it.
_TERMS = (
    Paragraph(
        "Block",
        f"{stats.USUAL_BLOCK} logs in a row, judged by their median. It is {stats.SMALL_BLOCK} "
        f"logs in a run of under {stats.USUAL_BLOCK_FROM_LOGS}, one log in a run of under "
        f"{stats.SMALL_BLOCK_FROM_LOGS}, and 1/{stats.BLOCKS_IN_A_LONG_RUN} of a long run.",
    ),
    Paragraph(
        "Noise",
        "The standard deviation around the trend, estimated from the differences between "
        "successive logs.",
    ),
    Paragraph(
        "Clearly falls",
        f"The last third of a stretch is below its first third by {stats.CLEAR_FALL:.0%} and by "
        f"{stats.CLEAR_FALL_STANDARD_ERRORS} standard errors.",
    ),
    Paragraph(
        "Fair chance",
        f"Enough training to be judged. The run has done {training.LEAST_STEPS} steps, "
        f"{training.WARMUPS} times its warmup, and either {training.SHARE_OF_RUN:.0%} of its steps "
        f"or {training.ENOUGH_STEPS:,}. A run of at least {training.SHORTEST_RUN_STEPS} steps that "
        "has ended has had a fair chance too.",
    ),
    Paragraph(
        "Lacks its start",
        "The first part of the history is missing, as in the console log of a resume. It begins "
        f"after {training.MISSING_SHARE:.0%} of the steps so far, and more than "
        f"{training.MISSING_LOGS} entries late.",
    ),
    Paragraph("Recorded", "Started with `tsmon run`, or in an environment with `tsmon enable`."),
    Paragraph(
        "Gain",
        f"A rise in mean reward of {policy.REWARD_SHARE:.0%} and {policy.REWARD_STANDARD_ERRORS} "
        "standard errors. A drop is such a fall.",
    ),
)


def read_page(name: str) -> RulePage:
    """Return the page of the rule with this name."""
    texts = RULES[name].page.strip().split("\n\n")
    summary, *rest = (" ".join(paragraph.split()) for paragraph in texts)
    paragraphs = []
    for paragraph in rest:
        heading, _, text = paragraph.partition(": ")
        paragraphs.append(Paragraph(heading, text))
    return RulePage(summary, paragraphs)


def index(width: int) -> list[Line]:
    """Return the lines that give the name, level and summary of each rule."""
    name_width, level_width = max(map(len, RULES)), max(map(len, SEVERITIES))
    lines = [*wrap(_LEVELS, width), BLANK]
    for name, rule in RULES.items():
        lead = line(
            (name.ljust(name_width) + _GAP, "bold"),
            (rule.severity.ljust(level_width) + _GAP, rule.severity),
        )
        summary = read_page(name).summary
        if width >= _SIDE_BY_SIDE_WIDTH:
            lines += wrap(summary, width, lead=lead)
        else:
            lines += [lead, *wrap(summary, width, lead=line(_GAP))]
    return lines


def page(name: str, width: int) -> list[Line]:
    """Return the lines of one rule's page, followed by the terms that it uses."""
    severity = RULES[name].severity
    summary, paragraphs = read_page(name)
    prose = " ".join(paragraph.text for paragraph in paragraphs).lower()
    terms = [term for term in _TERMS if re.search(rf"\b{term.heading.lower()}", prose)]

    lines = [line((name, "bold"), _GAP, (severity, severity)), *wrap(summary, width)]
    for heading, text in paragraphs:
        lines += [BLANK, line((heading, "accent")), *wrap(text, width, lead=line(_GAP))]
    if terms:
        lines += [BLANK, line(("Terms", "accent"))]
    for heading, text in terms:
        lines += wrap(f"{heading}: {text}", width, lead=line(_GAP))
    return lines


def markdown() -> str:
    """Return the text of docs/rules.md."""
    pages = {name: read_page(name) for name in RULES}
    table = ["| Rule | Level | Says |", "|---|---|---|"]
    for name, rule in RULES.items():
        table.append(f"| [{name}](#{name}) | {rule.severity} | {pages[name].summary} |")

    parts = [
        "# Rules",
        "<!-- Generated from the pages and constants in tsmon/health/rules/ by `make docs`. -->",
        f"{_LEVELS} `tsmon explain RULE` prints a rule's page, and `--ignore RULE` turns it off.",
        "\n".join(table),
        "## Terms",
        _bullets(list(_TERMS)),
    ]
    for name, (summary, paragraphs) in pages.items():
        parts += [f"## {name}", summary, _bullets(paragraphs)]
    return "\n\n".join(parts) + "\n"


def _bullets(paragraphs: list[Paragraph]) -> str:
    return "\n".join(f"- **{heading}:** {text}" for heading, text in paragraphs)
