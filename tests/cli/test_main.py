"""How the process is set up for a command."""

import os
import sys

import pytest

from tsmon.cli import main


@pytest.mark.parametrize(
    ("words", "is_a_terminal", "keeps_the_size", "loads_numpy"),
    [
        ("list", True, False, True),
        ("list", False, True, True),
        ("list --help", True, False, False),
        ("help", True, False, False),
        ("run -- list", True, True, False),
        ("", False, True, False),
    ],
)
def test_an_exported_size_gives_way_to_the_terminals_but_a_job_inherits_it(
    monkeypatch, words, is_a_terminal, keeps_the_size, loads_numpy
):
    loaded, statuses = [], []
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LINES", "24")
    monkeypatch.setattr(sys, "argv", ["tsmon", *words.split()])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_a_terminal)
    monkeypatch.setattr(main, "has_terminal", lambda: is_a_terminal)
    monkeypatch.setattr(main, "import_numpy_without_threads", lambda: loaded.append(True))
    monkeypatch.setattr(main, "run", lambda _: 3)
    monkeypatch.setattr(os, "_exit", statuses.append)
    main.main()
    size = [os.environ.get("COLUMNS"), os.environ.get("LINES")]
    assert size == (["80", "24"] if keeps_the_size else [None, None])
    assert (bool(loaded), statuses) == (loads_numpy, [3])
