"""The rules' manual, from their docstrings, for `tsmon explain`, the app and docs/rules.md."""

from tsmon.health.rules import RULES
from tsmon.text.lines import BLANK, Line, line, wrap

LEVELS = (
    "An error means that GPU time is being wasted, a warning is worth a look, and a note is context. A finding is "
    "active while its condition holds; once the run is back to normal it stays, one level lower. A finding that "
    "another one explains names it as its cause, and the screen and alerts lead with that root alone."
)


def index(width: int) -> list[Line]:
    """A line for each rule."""
    longest = max(map(len, RULES))
    lines = [*wrap(LEVELS, width), BLANK]
    for name, rule in RULES.items():
        lead = line((name.ljust(longest + 2), "bold"), (rule.severity.ljust(9), rule.severity))
        lines += (
            wrap(rule.page[0], width, lead=lead)
            if width >= 70
            else [lead, *wrap(rule.page[0], width, lead=line("  "))]
        )
    return lines


def page(name: str, width: int) -> list[Line]:
    rule = RULES[name]
    summary, *sections = rule.page
    lines = [line((name, "bold"), "  ", (rule.severity, rule.severity)), *wrap(summary, width)]
    for section in sections:
        heading, _, text = section.partition(": ")
        lines += [BLANK, line((heading, "accent")), *wrap(text, width, lead=line("  "))]
    return lines


def markdown() -> str:
    parts = [
        "# Rules",
        "<!-- Generated from the rules' docstrings by `make docs`. -->",
        f"{LEVELS} `tsmon explain RULE` prints a rule's page, and `--ignore RULE` turns it off.",
        "| Rule | Level | Says |\n|---|---|---|\n"
        + "\n".join(
            f"| [{name}](#{name}) | {rule.severity} | {rule.page[0]} |"
            for name, rule in RULES.items()
        ),
    ]
    for name, rule in RULES.items():
        sections = (section.partition(": ") for section in rule.page[1:])
        parts += [
            f"## {name}",
            rule.page[0],
            "\n".join(f"- **{heading}:** {text}" for heading, _, text in sections),
        ]
    return "\n\n".join(parts) + "\n"
