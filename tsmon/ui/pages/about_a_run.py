"""The keys that act on one run, which the overview and the run page share."""

from tsmon.model.report import Finding
from tsmon.output.diagnosis import diagnosis
from tsmon.text.lines import line, plain
from tsmon.ui import keys
from tsmon.ui.pages.acting import Acting
from tsmon.ui.pages.text import explanation

# So wide that no sentence of a copied text is broken.
_UNWRAPPED = 10_000


class AboutARun(Acting):
    BINDINGS = keys.bindings("mark", "explain", "copy_path", "copy_diagnosis")

    @property
    def finding(self) -> Finding | None:
        """The finding that `e` explains."""
        if self.report is None:
            return None
        return next(iter(self.report.findings), None)

    def action_mark(self) -> None:
        if self.report:
            self.session.toggle_mark(self.report.run.id)

    def action_explain(self) -> None:
        self.app.push_screen(explanation(self.session, self.finding))

    def action_copy_path(self) -> None:
        if self.report:
            self.copy(str(self.report.run.path))

    def action_copy_diagnosis(self) -> None:
        """Copy the run's state and its flags to the clipboard, as plain text."""
        report = self.report
        if report:
            heading = line(f"{report.run.name}: {report.status.state}, {report.run.step_label}")
            body = diagnosis(report, _UNWRAPPED) or [line("No flags.")]
            self.copy("\n".join(plain(row) for row in (heading, *body)))
