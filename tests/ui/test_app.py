"""The app around a monitor that publishes what the test gives it."""

from tests.support.builders import THEN, entries
from tests.support.posed import fault, posed
from tests.support.screen import watching
from tsmon.model.report import Snapshot
from tsmon.ui.actions import ActionEnded
from tsmon.ui.app import TaskFailed
from tsmon.ui.pages.picker import Picker


class GivenMonitor:
    def __init__(self, *reports):
        self._reports, self.focused = reports, None
        self.pauses = []

    def clock(self):
        return THEN

    def start(self, publish, fail, hold):
        self.publish = publish
        publish(Snapshot(self._reports))

    def focus(self, run_id):
        self.focused = run_id

    def release(self):
        pass

    def make_way(self):
        self.pauses.append("begun")

    def carry_on(self):
        self.pauses.append("ended")

    def stop(self):
        pass


async def test_the_loading_makes_way_for_a_key_until_that_is_drawn():
    monitor = GivenMonitor(posed())
    async with watching(None, monitor=monitor) as screen:
        await screen.press("?")
        await screen.until(lambda: monitor.pauses == ["begun", "ended"])


async def test_a_toast_has_the_gravity_of_its_news_and_its_text_stays_text():
    monitor, toasts = GivenMonitor(posed()), []
    async with watching(None, monitor=monitor) as screen:
        screen.app.notify = lambda text, **how: toasts.append(
            (text, how["severity"], how["markup"])
        )
        warned = posed(history=entries(200), findings=[fault("overfitting", "warning")])
        ended = posed(history=entries(1000), state="finished", has_saved_final=True)
        for report in (warned, ended):
            monitor.publish(Snapshot((report,)))
        screen.app.post_message(TaskFailed("[b]\x1b"))
        for has_failed in (True, False):
            screen.app.post_message(ActionEnded("done\x1b", has_failed))
        await screen.settle()
    assert [(text.splitlines()[0], *how) for text, *how in toasts] == [
        ("run: overfitting", "warning", False),
        ("run: finished", "information", False),
        ("[b]\\x1b", "error", False),
        ("done\\x1b", "error", False),
        ("done\\x1b", "information", False),
    ]


async def test_the_palette_goes_to_a_step_opens_a_run_and_teaches_its_numbers():
    first, second = posed("a"), posed("b50")
    monitor = GivenMonitor(first, second)
    async with watching(None, monitor=monitor) as screen:
        session = screen.app.session
        await screen.press(":")
        await screen.shows("reverse the order r ", seconds=5)
        screen.send(*"50")
        await screen.shows("go to step 50", "open b50", seconds=5)
        assert screen.place_of("go to step 50")[1] < screen.place_of("open b50")[1]
        await screen.press("down", "enter")
        await screen.shows("1 charts", seconds=5)
        assert (session.cursor, session.report, monitor.focused) == (None, second, second.run.id)
        await screen.press("6")
        screen.send(":", *"set the y", "enter")
        await screen.shows("type :y 0.8 0.9", seconds=5)
        screen.send(":", *"30", "enter")
        await screen.shows(" step 30 ", seconds=5)
        await screen.press("escape")
        await screen.shows("read from", seconds=5)
        await screen.press("Y")
        assert screen.app.clipboard == "b50: running, step 100 of 1000\nNo flags."


async def test_a_question_shows_its_whole_explanation_and_a_typed_step_comes_to_the_middle():
    async with watching(
        None, (41, 20), monitor=GivenMonitor(posed(history=entries(900)))
    ) as screen:
        await screen.press("3")
        screen.app.page.go_to_step(450)
        screen.app.redraw()
        await screen.settle()
        assert (screen.place_of("▶")[1], screen.row("▶").split()[1]) == (11, "450")

        explanation = " ".join(["twelve-chars"] * 3)
        choices = {"a-name-of-27-characters-all": "first", "no": "second"}
        screen.app.push_screen(Picker(screen.app.session, "Sure?", choices, print, explanation))
        await screen.shows("second", seconds=5)
        title, *rows = (" ".join(row.split()) for row in screen.rows[-5:-1])
        assert title.startswith("─ Sure? ─")
        assert rows == [explanation, "▶ a-name-of-27-characters-all first", "no second"]
        await screen.press("z")
        assert [row.strip() for row in screen.rows[-4:-1]] == [explanation, "Nothing matches.", ""]
