import ast
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builders import SAMPLES
from tsmon.health import manual
from tsmon.ui import keys

ROOT = Path(__file__).parents[1]
LAYERS = (
    "limits",
    "foreground",
    "model",
    "text",
    "settings",
    "formats",
    "runs",
    "health",
    "monitor",
    "query",
)
LAYERS += ("charts", "output", "alerts", "demo", "ui", "_api", "__init__", "cli", "__main__")
SOURCES = sorted((ROOT / "tsmon").rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_each_package_imports_only_from_those_before_it():
    for path in SOURCES:
        own = LAYERS.index(path.relative_to(ROOT).parts[1].removesuffix(".py"))
        used = {name.split(".")[1] for name in imports(path) if name.startswith("tsmon.")} - {
            "__version__"
        }
        assert all(LAYERS.index(layer) <= own for layer in used), path


def test_textual_stays_in_its_two_modules():
    users = {
        path.name for path in SOURCES if any(name.startswith("textual") for name in imports(path))
    }
    assert users == {"app.py", "surface.py"}


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stderr.split()
    )


def test_headless_commands_load_neither_the_screen_nor_the_charts():
    loaded = modules_after(
        f"import tsmon.cli.follow, tsmon.cli.main as m; m.run(['check', '--json', {str(SAMPLES)!r}])"
    )
    assert "tsmon.health.judge" in loaded
    assert not loaded & {"textual", "plotext", "torch", "apprise", "watchdog"}


def test_importing_the_package_does_not_load_numpy():
    assert "numpy" not in modules_after("import tsmon, tsmon.cli.main")


@pytest.mark.parametrize(("page", "source"), [("rules.md", manual), ("keys.md", keys)])
def test_generated_pages_are_current(page, source):
    assert (ROOT / "docs" / page).read_text() == source.markdown(), "run `make docs`"
