"""Reports in a real browser. Every test also fails on a script error or a network request."""

import pytest

from tests.support.browser import DESKTOP, PAPER, PHONE, chromium, misplaced, opened
from tests.support.builders import NAN, SAMPLES, entries, write_state
from tests.support.sweeps import history, write_run, write_sweep

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def report_on(tsmon, tmp_path):
    def write(folder):
        assert tsmon("report", folder, "--no-attach", "-o", tmp_path / "report.html").status == 0
        return tmp_path / "report.html"

    return write


def place_on(page, across, height):
    """Return a place on the first chart, given as shares of its frame from the bottom left."""
    plot = page.locator(".plot:visible").first
    plot.scroll_into_view_if_needed()
    axes = plot.locator("path.note").first.evaluate("path => path.getBoundingClientRect()")
    left = axes["left"] + 3 * plot.bounding_box()["width"] / 340  # The ticks stand out.
    return left + across * (axes["right"] - left), axes["bottom"] - height * axes["height"]


def readout(page):
    return page.locator("#readout").inner_text().splitlines()


def awkward_sweep(folder):
    """Long names, wide letters, many arguments, and values that need long labels."""
    metric = "eval_objects365-local-v2-validation-set/MAXIMUM_WEIGHTED_MEAN_loss"
    for index in range(4):
        arguments = {f"some_long_setting_{n}": f"{'W' * n}{index}" for n in range(0, 40, 3)}
        logged = history(1, **{metric: lambda step, _, index=index: -123456.7 - index * step / 1e5})
        name = f"{'Qwen2.5-WWW-MMM_' * 5}<b>  {index}"
        write_run(folder / name, logged, learning_rate=10.0**-index, **arguments)
    return folder


@pytest.mark.parametrize("window", [PHONE, DESKTOP, PAPER], ids=["phone", "desktop", "paper"])
@pytest.mark.parametrize("runs", [lambda _: SAMPLES, write_sweep, awkward_sweep])
def test_no_label_touches_another_or_is_cut(browser, report_on, tmp_path, runs, window):
    with opened(browser, report_on(runs(tmp_path / "runs")), window) as page:
        assert page.locator("svg.tsmon-figure:visible").count() > 5
        assert misplaced(page) == []


def test_the_check_of_labels_can_fail(browser, report_on):
    with opened(browser, report_on(SAMPLES / "nan_hidden")) as page:
        page.add_style_tag(content="text { font-size: 300px }")
        assert {fault.split()[-1] == "cut" for fault in misplaced(page)} == {True, False}


@pytest.mark.parametrize(("fault", "told"), [("throw Error('x')", "x"), ("fetch('x')", "Policy")])
def test_a_script_error_or_a_request_fails_a_test(browser, report_on, fault, told):
    file = report_on(SAMPLES / "nan_hidden")
    with pytest.raises(AssertionError, match=told), opened(browser, file) as page:
        page.evaluate(f"setTimeout(() => {{ {fault} }})")
        page.evaluate("new Promise(done => setTimeout(done))")


def test_the_pointer_reads_a_nan(browser, report_on):
    with opened(browser, report_on(SAMPLES / "nan_hidden")) as page:
        page.mouse.move(*place_on(page, 250 / 300, 0.9))
        assert readout(page) == ["step 250", "eval_loss: NaN", "loss: 0"]


def test_a_finger_reads_a_value(browser, report_on):
    with opened(browser, report_on(SAMPLES / "nan_hidden"), PHONE, has_touch=True) as page:
        page.touchscreen.tap(*place_on(page, 150 / 300, 0.4))
        assert readout(page)[0] == "step 150" and "eval_loss: 1.8749" in "".join(readout(page))


def test_the_arrow_keys_reach_every_step_of_a_long_run(browser, report_on, tmp_path):
    values = {step: 1 + step * 37 % 101 / 1000 for step in range(1, 10_001)} | {5001: NAN}
    logged = entries(10_000, every=1, loss=lambda step, _: values[step])
    write_state(tmp_path / "run" / "trainer_state.json", logged, max_steps=10_000)
    with opened(browser, report_on(tmp_path / "run")) as page:
        page.mouse.move(*place_on(page, 0.5, 1))
        assert readout(page) == ["step 5001", "loss: NaN"]
        for step in (5002, 5003):
            page.keyboard.press("ArrowRight")
            assert readout(page) == [f"step {step}", f"loss: {values[step]:g}"]


def test_a_phone_shows_flags_and_says_that_a_table_goes_on(browser, report_on):
    with opened(browser, report_on(SAMPLES), PHONE) as page:
        boxes = [flag.bounding_box() for flag in page.locator("table .flag").all()]
        assert boxes and all(box["x"] + box["width"] < PHONE["width"] for box in boxes)
        page.locator(".sideways").first.wait_for(state="visible")


def test_a_link_unfolds_its_run_and_printing_unfolds_all(browser, report_on, tmp_path):
    for index in range(13):
        write_run(tmp_path / "runs" / f"run{index}", history(1 + index), optim=str(index))
    with opened(browser, report_on(tmp_path / "runs")) as page:
        assert page.locator("details[open]").count() == 0
        page.locator("table a").nth(2).click()
        page.locator("#run-3 .plot").first.wait_for(state="visible")
        page.pdf()
        assert page.locator("details[open]").count() == 13
