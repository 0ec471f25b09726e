"""What the report holds. The templates escape all of it."""

import base64
import hashlib
import os
import time
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tsmon.charts.layouts import headline
from tsmon.model.outlook import Outlook
from tsmon.model.report import SYMBOLS, Report
from tsmon.output import ranking_table
from tsmon.output.checkpoint_table import checkpoint_table
from tsmon.output.html.figures import Curve, Figure, curve_figure, effect_figure
from tsmon.output.outlook import advice_on, format_range
from tsmon.sweeps.effects import effects
from tsmon.sweeps.ranking import RankedRun, Ranking
from tsmon.sweeps.remarks import remarks
from tsmon.text.lines import plain
from tsmon.text.numbers import counted, number
from tsmon.text.safe import safe

# These keep a report on twelve runs under 2 MB, however long they are and whatever they log.
_CHARTS_OF_A_RUN = 6
_CURVES_OF_A_CHART = 6
_POINTS_OF_A_CHART = 360
_POINTS_OF_AN_OVERLAID_RUN = 160
_MOST_OVERLAID = 16
_MOST_EFFECTS = 8


class RunSection(NamedTuple):
    """The part of the report that is about one run."""

    entry: RankedRun
    advice: str
    figures: list[Figure]
    checkpoints: list[str]
    """The lines of the table of its checkpoints."""


def page(reports: Sequence[Report], ranking: Ranking | None, now: float, version: str) -> str:
    """Return the whole report as HTML."""
    entries = ranking.entries if ranking else [RankedRun(report) for report in reports]
    script = _asset("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = _environment().get_template("report.html")
    return template.render(
        title=Path(os.path.commonpath([report.run.path for report in reports])).name or "Runs",
        written=time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(now)),
        version=version,
        style=_asset("report.css"),
        script=script,
        script_digest=Markup(digest),
        ranking=ranking,
        sweep=_sweep(ranking, now) if ranking else None,
        sections=[_section(entry, ranking, now) for entry in entries],
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Escaping leaves control characters, and a file name's undecodable bytes, as they are.
        finalize=lambda value: safe(value) if type(value) is str else value,
    )
    environment.filters |= {"plain": plain, "number": number, "range": format_range}
    environment.globals |= {"counted": counted, "symbols": SYMBOLS}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text(encoding="utf-8"))


def _sweep(ranking: Ranking, now: float) -> dict[str, object]:
    """Return what the template shows of the runs together: tables, advice and charts."""
    identities = {entry.report.run.id: n for n, entry in enumerate(ranking.entries)}
    overlays = (_overlay(ranking, metric) for metric in (ranking.metric, *ranking.others))
    return {
        "advice": ranking_table.all_advice(ranking, now),
        "remarks": remarks(ranking),
        "results": ranking_table.result_columns(ranking),
        "arguments": ranking_table.argument_columns(ranking),
        "overlays": [figure for figure in overlays if figure],
        "effects": [
            effect_figure(effect, ranking.metric, identities)
            for effect in effects(ranking)[:_MOST_EFFECTS]
        ],
    }


def _overlay(ranking: Ranking, metric: str) -> Figure | None:
    """Return a chart of one metric of the best runs, or None if none has logged it."""
    found = (
        _curve(entry.report, metric, entry.outlook, entry.report.run.name, identity)
        for identity, entry in enumerate(ranking.entries[:_MOST_OVERLAID])
    )
    curves = [curve for curve in found if curve]
    if not curves:
        return None
    title = metric
    if len(ranking.entries) > _MOST_OVERLAID:
        title += f", the best {_MOST_OVERLAID} runs"
    return curve_figure(title, curves, _POINTS_OF_AN_OVERLAID_RUN, overlay=True)


def _curve(
    report: Report, metric: str, outlook: Outlook | None, label: str, identity: int
) -> Curve | None:
    curves = report.run.curves
    series = curves.get(metric)
    if series is None:
        return None
    best = curves.best_of(metric)
    curve = Curve(label, identity, series, best.value if best else None)
    if outlook and outlook.forecast and outlook.metric == metric:
        return curve._replace(forecast=outlook.forecast, end=curves.max_steps)
    return curve


def _section(entry: RankedRun, ranking: Ranking | None, now: float) -> RunSection:
    report = entry.report
    curves = report.run.curves
    pinned = (ranking.metric, *ranking.others) if ranking else ()
    charts = headline(curves, pinned)[:_CHARTS_OF_A_RUN]
    checkpoints = checkpoint_table(report, now, None) if report.run.checkpoints else []
    return RunSection(
        entry,
        advice_on(report, entry.outlook, now),
        [_run_figure(entry, curves.families[name][:_CURVES_OF_A_CHART]) for name in charts],
        [plain(row).rstrip() for row in checkpoints],
    )


def _run_figure(entry: RankedRun, metrics: Sequence[str]) -> Figure:
    report = entry.report
    found = (_curve(report, name, entry.outlook, name, n) for n, name in enumerate(metrics))
    # The first lies on top, and evaluations are easily buried under a noisy training curve.
    curves = [curve for curve in found if curve][::-1]
    roots = [finding for finding in report.flags if finding.metric in metrics]
    points = _POINTS_OF_A_CHART // len(curves)
    return curve_figure(metrics[0], curves, points, roots)
