"""Expected outputs that are too long for a test's own text. They lie in tests/goldens/."""

import os
from pathlib import Path

GOLDENS = Path(__file__).parents[1] / "goldens"


def assert_golden(name, text):
    """With TSMON_WRITE_GOLDENS set, the file is written first; read its diff before committing."""
    path = GOLDENS / name
    if os.environ.get("TSMON_WRITE_GOLDENS"):
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8"), f"differs from {path}"
