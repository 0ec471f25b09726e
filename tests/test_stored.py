"""A settings file and a view of tsmon 0.1.0. Every release must open them, so they never change."""

import shutil
from pathlib import Path

from tsmon.health.rules import RULES
from tsmon.model.expression import Threshold
from tsmon.settings import Settings, load
from tsmon.storage.places import state_folder
from tsmon.ui.remembered import Choices, ViewFile

DATA = Path(__file__).parent / "data"


def test_settings_of_version_1_open_whole():
    assert load(DATA / "settings_version_1.toml", RULES, print) == Settings(
        ignore=("lr-jump",),
        flag_if=(Threshold.parse("kl>2"),),
        pinned=("eval_runtime",),
        theme="light",
        interval=5.0,
        directions={"eval_toxicity": -1},
        hosts={"gpu-box": "~/venv/bin/tsmon", "*": "~/.local/bin/tsmon"},
        notify=("ntfys://my-topic",),
        exec=("./on-alert.sh",),
    )


def test_a_view_of_version_1_is_found_by_its_paths_and_opens_whole():
    shutil.copytree(DATA / "views_version_1", state_folder() / "views")
    assert ViewFile(["/data/outputs"]).load() == Choices(
        columns=("learning_rate",),
        pinned=("learning_rate",),
        unpinned=("eval_runtime",),
        hidden=("/data/outputs/nan_hidden",),
        sort="step",
        reverse=True,
        smoothing="off",
        theme="dark",
    )
