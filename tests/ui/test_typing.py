"""Keys as a real terminal sends them. Over a slow link, many arrive in one piece."""

import sys

import pytest

from tests.support.builders import entries, hidden_nan, save
from tests.support.terminal import Terminal

ENTER, ESCAPE, BACKSPACE, DOWN, LEFT = "\r", "\x1b", "\x7f", "\x1b[B", "\x1b[D"


@pytest.fixture
def terminal(tmp_path):
    save(tmp_path / "broken", entries(300, **hidden_nan(250)))
    save(tmp_path / "llama", entries(200))
    save(tmp_path / "qwen", entries(100))
    with Terminal([sys.executable, "-m", "tsmon", "watch", tmp_path]) as terminal:
        terminal.shows("3 runs", "grad_norm", "q quit")
        terminal.until(lambda: "loading" not in terminal.screen and "▶✖ broken" in terminal.screen)
        yield terminal


def test_a_key_is_answered(terminal):
    terminal.send(b"?")
    terminal.shows("next tab or chart")
    terminal.send(b"?")
    terminal.shows("3 runs")
    terminal.send(b"j")
    terminal.shows("▶■ llama", "step 200 of 1000")


@pytest.mark.parametrize(
    ("keys", "answer"),
    [
        (f"/qwen{ENTER}", ["/qwen: 1", "▶■ qwen", "Enter open"]),
        (f"/qwex{BACKSPACE}n{ENTER}{ENTER}", ["■ qwen", "1 charts"]),
        (f"sloss{ENTER}", ["TRAIN▴", "Enter open"]),
        (f"sname{ENTER}rg", ["RUN▾", "▶■ qwen"]),
        (f"{ENTER}4e", ["Why it matters"]),
        (f"{DOWN}{DOWN}2j{ENTER}", ["■ qwen", "╭ grad_norm", "chart 2/3"]),
        ("mcs", ["ranked by the value at the last point"]),
        (f"/\x1b[200~ qwen\nunfinished\x1b[201~{ENTER}", ["/qwen unfinished: 1", "Enter open"]),
        (f"/wen{LEFT * 3}q{ENTER}", ["/qwen: 1", "Enter open"]),
        (f"{ENTER}{ESCAPE}j", ["3 runs", "▶■ llama"]),
        ("?jj", ["↓ 25/"]),
        (f"s{ESCAPE}/ll{ESCAPE}G", ["▶■ qwen"]),
        (f"{ENTER}4j{ENTER}", ["╭ grad_norm", "chart 2/3"]),
        ("\x1b[57410;;47ullama", ["/llama: 1"]),  # The keypad's slash, in kitty's protocol.
        ("\x1b[200~qa\x1b[201~j", ["▶■ llama"]),
    ],
    ids=ascii,
)
def test_keys_that_are_typed_ahead_take_effect_in_their_order(terminal, keys, answer):
    terminal.send(keys.encode())
    terminal.shows(*answer)


def test_a_sequence_that_never_ends_is_given_up_without_another_key(terminal):
    terminal.send(b"/\x1b[11")
    terminal.shows("/[11: 0")


def test_esc_goes_back(terminal):
    terminal.send(ENTER.encode())
    terminal.shows("1 charts")
    terminal.send(ESCAPE.encode())
    terminal.shows("3 runs")


def test_an_arrow_key_that_comes_in_two_packets_is_still_an_arrow_key(tmp_path):
    with Terminal([sys.executable, "-m", "tsmon", "watch", tmp_path], ESCDELAY="60000") as terminal:
        terminal.shows("No run found")
        terminal.send(f"?{ESCAPE}".encode())
        terminal.read(0.2)
        terminal.send(DOWN.removeprefix(ESCAPE).encode())
        terminal.shows("↓ 24/")


def test_a_pasted_control_code_stays_text(terminal):
    terminal.send("/\x1b[200~\x9b31m\x1b[201~".encode())
    terminal.shows("/\\x9b31m   a name")
    assert "\x9b" not in terminal.text


def test_bytes_that_are_no_text_do_not_end_the_keyboard(terminal):
    terminal.send(b"\xffj")
    terminal.shows("▶■ llama")
