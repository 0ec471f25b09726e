"""The real command on a pseudo-terminal."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.builders import SAMPLES, wait_for
from tests.support.terminal import Terminal

WATCH = [sys.executable, "-m", "tsmon", "watch", str(SAMPLES / "nan_hidden")]
LEAVES_SCREEN = "\x1b[?1049l"


@pytest.mark.parametrize(
    ("end", "status"), [(b"q", 0), (b"\x03", 0), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_each_way_out_restores_the_terminal(end, status):
    with Terminal(WATCH) as terminal:
        terminal.wait_for("grad_norm")
        if isinstance(end, bytes):
            terminal.send(end)
        else:
            terminal.process.send_signal(end)
        assert terminal.wait_for_exit() == status
        assert LEAVES_SCREEN in terminal.text
        assert terminal.echoes


def test_a_dropped_link_ends_the_process_even_without_a_signal():
    with Terminal(WATCH, controlling=False) as terminal:
        terminal.wait_for("grad_norm")
        terminal.hang_up()
        assert terminal.process.wait(30) == 129


def test_a_thread_that_is_busy_in_numpy_does_not_abort_the_exit():
    script = """
import threading, numpy
from tsmon.cli.main import main
def work():
    while True:
        numpy.unique(numpy.arange(1000))
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
main()
"""
    done = subprocess.run(
        [sys.executable, "-c", script, "explain", "zero-loss"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "zero-loss" in done.stdout


def test_ctrl_z_and_fg():
    shell = ["bash", "--norc", "--noprofile", "-i"]
    with Terminal(shell) as terminal:
        terminal.send(f"{' '.join(WATCH)}\n".encode())
        terminal.wait_for("grad_norm")
        (app,) = psutil.Process(terminal.process.pid).children()
        terminal.send(b"\x1a")
        terminal.wait_for("Stopped")
        assert (app.status(), LEAVES_SCREEN in terminal.text) == (psutil.STATUS_STOPPED, True)
        terminal.text = ""
        terminal.send(b"fg\n")
        terminal.shows("tsmon", "RUN", "grad_norm", "q quit")
        terminal.send(b"q")
        wait_for(lambda: terminal.read(0.05) is not None and not app.is_running())


@pytest.mark.parametrize(
    ("part", "keys"), [("scrolling.RowList.move", b"j"), ("prompt.Field.replace", b"/xyz")]
)
def test_an_unexpected_error_is_one_line_with_the_terminal_restored(part, keys):
    code = f"""
from tsmon.cli.main import main
from tsmon.ui.widgets import prompt, scrolling
{part} = lambda *_: 1 / 0
main()
"""
    with Terminal([sys.executable, "-c", code, *WATCH[3:]], TSMON_DEBUG="") as terminal:
        terminal.wait_for("grad_norm")
        terminal.send(keys)
        assert terminal.wait_for_exit() == 70
        assert re.search(
            r"internal error: ZeroDivisionError", terminal.text.partition(LEAVES_SCREEN)[2]
        )
        assert "Traceback" not in terminal.text
        assert terminal.echoes


def test_no_color_sends_no_colour():
    with Terminal(WATCH, NO_COLOR="1") as terminal:
        terminal.wait_for("learning_rate")
        terminal.send(b"s")
        terminal.shows("Sort by: ")
        terminal.send(b"\r\r")
        terminal.shows("1 charts")
        styles = re.findall(r"\x1b\[([\d;]*)m", terminal.text)
        codes = {code for style in styles for code in style.split(";")}
        assert codes <= {"0", "1", "2", "7", "39", "49"}  # Bold, dim, reverse, default colours.
        assert re.search(r"\x1b\[1;7[\d;]*m1 charts", terminal.text)


@pytest.mark.parametrize("variables", [{"PYTHONIOENCODING": "latin-1"}, {"LC_ALL": "C"}])
def test_an_encoding_or_locale_that_is_not_unicode_switches_to_ascii(variables):
    with Terminal(WATCH, **variables) as terminal:
        terminal.wait_for("learning_rate")
        assert terminal.text.isascii()
        assert "\\u" not in terminal.text


def test_a_dumb_terminal_is_pointed_to_list():
    with Terminal(WATCH, TERM="dumb") as terminal:
        assert terminal.wait_for_exit() == 2
        assert "tsmon list" in terminal.text


def test_the_demo_is_labelled_and_leaves_nothing_behind(tmp_path):
    with Terminal([*WATCH[:3], "demo"], TMPDIR=str(tmp_path)) as terminal:
        terminal.wait_for("simulated")
        terminal.wait_for("eval_accuracy")
        assert os.listdir(tmp_path)
        terminal.send(b"q")
        assert (terminal.wait_for_exit(), os.listdir(tmp_path)) == (0, [])


def test_rules_that_the_settings_file_hides_are_named_on_the_screen():
    Path("quiet.toml").write_text('ignore = ["zero-loss"]')  # A long path would be wrapped.
    with Terminal([*WATCH, "--config", "quiet.toml"], (200, 40)) as terminal:
        terminal.shows("grad_norm", "quiet.toml turns off zero-loss")
