"""Which of a console's warnings are kept, and for which attempt."""

import pytest

from tests.support.consoles import OOM, Training, traceback
from tsmon.formats.console.pane import PaneParser
from tsmon.formats.console.pane_text import Transcript
from tsmon.formats.console.parser import ConsoleParser

NEW = "Some weights were not initialized from the checkpoint and are newly initialized: ['{}']\n"
BODY = NEW.format("pooler.dense.bias', 'encoder.layer.3.attention.self.query.weight")
MISMATCH = "WARNING: tokenization mismatch: 60 vs. 61. (ignored)\n"


def warnings_of(text, piece=97):
    parser, data = ConsoleParser("train.log"), text.encode()
    for start in range(0, len(data), piece):
        parser.feed(data[start : start + piece])
    return [recording.warnings for recording in parser.recordings()]


@pytest.mark.parametrize(
    ("line", "quote"),
    [
        (BODY, "encoder.layer.3.attention.self.query.weight"),
        (NEW.format("h.0.attn.c_attn.weight"), "h.0.attn.c_attn.weight"),
        (
            "model.layers.{0...15}.self_attn.q_proj.weight | \x1b[31mMISSING\x1b[0m | \n",
            "model.layers.{0...15}.self_attn.q_proj.weight",
        ),
        (MISMATCH, "tokenization mismatch: 60 vs. 61"),
        (
            "Could not find response key `### A:` in the following instance: a private row\n",
            "Could not find response key `### A:`",
        ),
        (NEW.format("classifier.weight', 'pooler.dense.weight"), None),
        (NEW.format("encoder.layer.0.crossattention.self.query.weight"), None),
        (NEW.format("model.layers.0.self_attn.rotary_emb.inv_freq"), None),
        (NEW.format("model.vision_resampler.layers.0.attn.q_proj.weight"), None),
        ("score.weight | MISSING | \n", None),
        ("h.0.attn.c_attn.weight | loaded\rscore.weight | MISSING | \n", None),
        ("UserWarning: None of the inputs have requires_grad=True\n", None),
    ],
)
def test_only_a_warning_that_names_a_cause_is_kept(line, quote):
    (warnings,) = warnings_of(line + Training().run(30).text())
    assert [warning.quote for warning in warnings] == ([quote] if quote else [])


def test_those_before_training_are_counted_apart():
    ((warning,),) = warnings_of(f"{MISMATCH * 3}{Training().run(30).text()}\n{MISMATCH * 5}")
    assert (warning.before_training, warning.in_training) == (3, 5)


@pytest.mark.parametrize("ending", ["\n", traceback(OOM)], ids=["killed", "crashed"])
def test_a_warning_on_loading_belongs_to_the_training_after_it(ending):
    text = Training().run(30).text()
    assert list(map(len, warnings_of(text + ending + BODY + text))) == [0, 1]


def test_a_start_that_crashed_leaves_no_warning_to_the_next():
    assert warnings_of(BODY + traceback(OOM) + Training().run(30).text()) == [()]


def test_a_pane_shows_them_too():
    parser = PaneParser(Transcript([], 0), None)
    parser.take((BODY + MISMATCH * 2 + "{'loss': 1.0, 'epoch': 0.1}\n").split("\n"), 1e9)
    (recording,) = parser.recordings("pane")
    assert {warning.quote: warning.before_training for warning in recording.warnings} == {
        "encoder.layer.3.attention.self.query.weight": 1,
        "tokenization mismatch: 60 vs. 61": 2,
    }
