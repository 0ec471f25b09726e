"""The tabs that are text: a run's arguments, and the end of its console log."""

from tsmon.formats.console_text import last_lines
from tsmon.model.run import Run
from tsmon.text.lines import BLANK, Line, line, wrap
from tsmon.ui.pages.text import TextPage
from tsmon.ui.parts import Host
from tsmon.ui.tabs.base import empty


def config_tab(host: Host) -> TextPage:
    return TextPage(
        host, lambda width: _config(host.session.report.run, width) if host.session.report else []
    )


def log_tab(host: Host) -> TextPage:
    return TextPage(
        host,
        lambda width: _log(host.session.report.run, width) if host.session.report else [],
        from_end=True,
    )


def _config(run: Run, width: int) -> list[Line]:
    places = {
        "path": str(run.path),
        "read from": ", ".join(run.read_from) or "nothing yet",
    }
    room = min(max(map(len, (*places, *run.arguments))) + 2, width // 2)

    def rows(name: str, value: object) -> list[Line]:
        return wrap(str(value), width, lead=line((name.ljust(room - 1) + " ", "dim")))

    lines = [*(row for name, text in places.items() for row in rows(name, text)), BLANK]
    lines += [row for name, value in run.arguments.items() for row in rows(name, value)]
    if "learning_rate" not in run.arguments:
        lines += empty(
            "The other arguments are in training_args.bin or a tfevents file, and neither was found.",
            width,
        )
    return lines


def _log(run: Run, width: int) -> list[Line]:
    if run.log_path is None:
        return empty(
            "No console log was found for this run. Redirect the script's output to a .log file in the run's folder, "
            "or name the log with --logs GLOB.",
            width,
        )
    texts = (text for end in run.log_ends for text in last_lines(end))
    lines = [
        row
        for text in texts
        for row in (wrap(text, width, most=4) if len(text) > width else [line(text)])
    ]
    return [*lines, *wrap(str(run.log_path), width, "dim")]
