"""What the report holds. The templates escape all of it."""

import base64
import hashlib
import os
import re
import time
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from tsmon.model.report import SYMBOLS, Report, State
from tsmon.model.run import Problem
from tsmon.output import ranking_table
from tsmon.output.checkpoint_table import FILES_EXPLAINED, checkpoint_cells
from tsmon.output.diagnosis import circumstances
from tsmon.output.html import pictures
from tsmon.output.html.pictures import ReportChart
from tsmon.output.html.readouts import Readouts
from tsmon.output.html.tables import HtmlColumn, TablePart, split
from tsmon.output.outlook import advice_on, format_range
from tsmon.sweeps.ranking import RankedRun, Ranking
from tsmon.sweeps.remarks import remarks
from tsmon.text.lines import plain
from tsmon.text.numbers import counted, number
from tsmon.text.safe import safe

# Every report has this tag among its first lines, so it must never change.
_REPORT_TAG = b'<meta name="generator" content="tsmon '
# A larger file is hard to send by mail.
_MOST_BYTES = 5_000_000
# How many entries of a curve can be read: the first of these with which the file is small enough.
_ENTRY_LIMITS = (10_000, 5000, 2500, 1200, 600, 300)
# With more runs than this, each one's charts are folded away until they are asked for.
_MOST_UNFOLDED = 12
_CODE = re.compile(r"`([^`]+)`")


class CheckpointList(NamedTuple):
    """The table of a run's checkpoints."""

    names: list[str]
    parts: list[TablePart]
    explained: dict[str, str]
    """The meaning of each brief word in the table."""


class RunSection(NamedTuple):
    """The part of the report that is about one run."""

    anchor: str
    entry: RankedRun
    advice: str
    charts: list[ReportChart]
    checkpoints: CheckpointList

    @property
    def report(self) -> Report:
        return self.entry.report

    @property
    def is_in_doubt(self) -> bool:
        """Whether it has no flag, but a fault could lie in what could not be read."""
        report = self.report
        is_partial = any(problem.may_hide_a_fault for problem in report.run.problems)
        return not report.worst and (is_partial or report.status.state is State.UNREADABLE)


def is_report(start: bytes) -> bool:
    """Return whether a file that begins so is a report of any release."""
    return start.lstrip().startswith(b"<!doctype html>") and _REPORT_TAG in start


def page(
    reports: Sequence[Report],
    problems: Sequence[Problem],
    ranking: Ranking | None,
    now: float,
    version: str,
) -> bytes:
    """Return the whole report as HTML. `problems` are those that belong to no run."""
    readouts = Readouts()
    sections = _sections(reports, ranking, readouts, now)
    script = _asset("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    content = {
        "title": Path(os.path.commonpath([report.run.path for report in reports])).name or "Runs",
        "written": time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(now)),
        "version": version,
        "style": _asset("report.css"),
        "script": script,
        "script_digest": Markup(digest),
        "problems": problems,
        "ranking": ranking,
        "sweep": _sweep(ranking, readouts, now) if ranking and len(reports) > 1 else None,
        "sections": sections,
        "is_folded": len(sections) > _MOST_UNFOLDED,
    }
    template = _environment().get_template("report.html")
    *larger, least = _ENTRY_LIMITS
    for most in (*(most for most in larger if readouts.likely_bytes(most) < _MOST_BYTES), least):
        html = template.render(content, most_entries=most, stored=readouts.encoded(most)).encode()
        if len(html) <= _MOST_BYTES:
            break
    return html


def _environment() -> Environment:
    """Return the Jinja environment for the report, which escapes every value."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        # Escaping leaves control characters, and a file name's undecodable bytes, as they are.
        finalize=lambda value: safe(value) if type(value) is str else value,
    )
    environment.filters |= {"number": number, "range": format_range, "with_code": _with_code}
    environment.filters["circumstances"] = circumstances
    environment.globals |= {"counted": counted, "symbols": SYMBOLS}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _with_code(advice: str) -> Markup:
    """Return advice as HTML, with what stands between backticks set as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(safe(advice)))))


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text(encoding="utf-8"))


def _sweep(ranking: Ranking, readouts: Readouts, now: float) -> dict[str, object]:
    """Return what the template shows of the runs together: tables, advice and charts."""
    # A run's flags stand below its name, where a phone shows them too.
    columns = ranking_table.result_columns(ranking)
    results = [column for column in columns if column.kind is not ranking_table.ColumnKind.FLAGS]
    return {
        "advice": ranking_table.all_advice(ranking, now),
        "remarks": remarks(ranking),
        "results": split(list(map(HtmlColumn.of, results))),
        "arguments": split(list(map(HtmlColumn.of, ranking_table.argument_columns(ranking)))),
        "overlays": pictures.overlays(ranking, readouts),
        "effects": pictures.effect_charts(ranking, readouts),
    }


def _sections(
    reports: Sequence[Report], ranking: Ranking | None, readouts: Readouts, now: float
) -> list[RunSection]:
    """Return a section for each run, in the order of the leaderboard."""
    entries = ranking.entries if ranking else [RankedRun(report) for report in reports]
    pinned = (ranking.metric, *ranking.others) if ranking else ()
    return [
        RunSection(
            f"run-{place}",
            entry,
            advice_on(entry.report, entry.outlook, now),
            pictures.run_charts(entry.report, pinned, readouts),
            _checkpoints(entry.report, now),
        )
        for place, entry in enumerate(entries, 1)
    ]


def _checkpoints(report: Report, now: float) -> CheckpointList:
    """Return a run's table of checkpoints for the report, with the terms in it explained."""
    headings, rows = checkpoint_cells(report, now)
    names, *columns = (
        HtmlColumn(_in_prose(heading.title), [plain(row[place]) for row in rows], heading.right)
        for place, heading in enumerate(headings)
    )
    shown = {text for column in columns for text in column.texts}
    explained = {words: meaning for words, meaning in FILES_EXPLAINED.items() if words in shown}
    return CheckpointList(names.texts, split(columns), explained)


def _in_prose(title: str) -> str:
    """Return a heading without a terminal's capitals. A metric keeps its spelling."""
    return title.capitalize() if title.isupper() else title
