"""The keys that keep, save and stop. Each asks first."""

from collections.abc import Callable
from functools import partial

from tsmon.actions.errors import NotDoneError
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.report import Report
from tsmon.ui import actions, keys
from tsmon.ui.actions import Action, ActionEnded
from tsmon.ui.pages.page import Page
from tsmon.ui.pages.picker import Picker

_NO, _YES = "no", "yes"


class Acting(Page):
    """A page on which the selected run can be kept, saved or stopped."""

    BINDINGS = keys.bindings("keep", "save", "stop")

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The checkpoint that the user has selected, on a page that lists them."""
        return None

    def action_keep(self) -> None:
        self._ask(partial(actions.keeping, chosen=self.checkpoint))

    def action_save(self) -> None:
        self._ask(actions.saving)

    def action_stop(self) -> None:
        self._ask(actions.stopping)

    def _ask(self, plan: Callable[[Report], Action]) -> None:
        """Ask the user to confirm the action that `plan` gives, or say why there is none."""
        if self.report is None:
            return
        try:
            action = plan(self.report)
        except NotDoneError as error:
            self.app.post_message(ActionEnded(str(error), has_failed=True))
            return
        answers = {_NO: "cancel", _YES: action.effect}  # So Enter alone is a no.
        answered = partial(self._answered, action)
        question = Picker(self.session, action.question, answers, answered, action.details)
        self.app.push_screen(question)

    def _answered(self, action: Action, answer: str) -> None:
        """Begin an action, if the user has answered yes."""
        if answer == _YES:
            self.session.tell(action.doing)
            actions.begin(action, self.session.settings, self.app.post_message)
