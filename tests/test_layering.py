import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.builders import SAMPLES
from tsmon.demo.writer import state_text
from tsmon.health import manual
from tsmon.ui import keys

ROOT = Path(__file__).parents[1]


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stderr.split()
    )


def test_headless_commands_load_neither_the_screen_nor_the_charts():
    loaded = modules_after(
        f"import tsmon.cli.follow, tsmon.cli.main as m\n"
        f"m.run(['check', '--json', {str(SAMPLES)!r}])"
    )
    assert "tsmon.health.judge" in loaded
    assert not loaded & {"textual", "plotext", "torch", "apprise", "watchdog", "shtab"}


def test_a_run_without_logs_loads_no_parser_of_them(tmp_path):
    (tmp_path / "trainer_state.json").write_text(state_text([{"loss": 1.0, "step": 1}], 1))
    loaded = modules_after(
        f"import tsmon.ui.app, tsmon.cli.main as m\n"
        f"m.run(['check', '--no-attach', {str(tmp_path)!r}])"
    )
    assert "tsmon.formats.checkpoint.trainer_state" in loaded
    unneeded = {"formats.console", "formats.tfevents", "sources.slurm.survey"}
    assert not loaded & {f"tsmon.{name}" for name in unneeded}


def test_importing_the_package_does_not_load_numpy():
    assert "numpy" not in modules_after("import tsmon, tsmon.cli.main")


@pytest.mark.parametrize(("page", "source"), [("rules.md", manual), ("keys.md", keys)])
def test_generated_pages_are_current(page, source):
    assert (ROOT / "docs" / page).read_text() == source.markdown(), "run `make docs`"
