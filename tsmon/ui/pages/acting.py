"""The keys that keep, save and stop. Each asks first."""

from collections.abc import Callable
from functools import partial

from tsmon.actions.errors import NotDoneError
from tsmon.model.report import Report
from tsmon.model.run import Checkpoint
from tsmon.ui import actions, keys
from tsmon.ui.actions import Deed, DeedEnded
from tsmon.ui.pages.page import Page
from tsmon.ui.pages.picker import Picker

_NO, _YES = "no", "yes"


class Acting(Page):
    BINDINGS = keys.bindings("keep", "save", "stop")

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The one that the user has selected."""
        return None

    def action_keep(self) -> None:
        self._ask(partial(actions.keeping, chosen=self.checkpoint))

    def action_save(self) -> None:
        self._ask(actions.saving)

    def action_stop(self) -> None:
        self._ask(actions.stopping)

    def _ask(self, plan: Callable[[Report], Deed]) -> None:
        if self.report is None:
            return
        try:
            deed = plan(self.report)
        except NotDoneError as error:
            self.app.post_message(DeedEnded(str(error), has_failed=True))
            return
        answers = {_NO: "leave it as it is", _YES: deed.effect}  # So Enter alone is a no.
        answered = partial(self._answered, deed)
        self.app.push_screen(Picker(self.session, deed.question, answers, answered))

    def _answered(self, deed: Deed, answer: str) -> None:
        if answer == _YES:
            self.session.tell(deed.doing)
            actions.begin(deed, self.app.post_message)
