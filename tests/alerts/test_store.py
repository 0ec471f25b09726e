"""A follower that is started again."""

import json
import os
import stat
from pathlib import Path

import pytest

from tests.support.builders import entries, hidden_nan, wait_for, write_console
from tests.support.guarded import checking, webhook
from tsmon.alerts.store import parse, to_json

STORED = Path(__file__).parents[1] / "data" / "alerts_version_1.json"
"""It must open in every release, so it is never written again."""
BROKEN = entries(300, **hidden_nan(150))
TRACEBACK = "\nTraceback (most recent call last):\n  File x\nOSError: no\n"
FLAGS = "--no-attach", "--exec", "true"


def log(writer, *history):
    for entry in history:
        writer.print_entry(entry, entry["step"])


def stored_files():
    return list(Path(os.environ["XDG_STATE_HOME"]).glob("tsmon/recent/alerts/*.json"))


@pytest.mark.parametrize(("gate", "later"), [((), ["run: run-crashed"]), (("--until", "done"), [])])
def test_it_sends_what_happened_in_the_gap_and_repeats_nothing(tmp_path, gate, later):
    writer = write_console(tmp_path / "run", BROKEN[:10])
    with checking(tmp_path, *FLAGS, *gate) as check:
        log(writer, *BROKEN[10:20])
        wait_for(lambda: check.alerts == ["run: zero-loss"])
    log(writer, *BROKEN[20:])
    writer.print(TRACEBACK)
    for expected in (later, []):
        with checking(tmp_path, *FLAGS, *gate) as check:
            check.until_step("run", 300)
        assert check.alerts == expected


def test_an_alert_that_could_not_be_delivered_is_sent_by_the_next_follower(tmp_path):
    writer = write_console(tmp_path / "run", BROKEN[:10])
    with webhook() as server:
        server.statuses = [503] * 99
        with checking(tmp_path, "--no-attach", "--notify", server.url, patience=0) as check:
            log(writer, *BROKEN[10:20])
            wait_for(lambda: check.alerts)
        check._dispatcher._outboxes[0].clear()  # As if its process had ended.
        (file,) = stored_files()
        assert "s3cret" not in file.read_text()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        wait_for(lambda: not check._dispatcher._threads[0].is_alive())
        server.statuses = []
        for _ in range(2):
            with checking(tmp_path, "--no-attach", "--notify", server.url) as check:
                check.until_step("run", 200)
    assert [body["title"] for body in server.delivered] == ["tsmon: run: zero-loss"]


@pytest.mark.parametrize(
    "content", ["", "[]", '{"version": 2}', '{"version": 1, "runs": {"a": 1}}']
)
def test_a_damaged_file_is_named_and_replaced(tmp_path, capfd, content):
    with checking(tmp_path, *FLAGS):
        pass
    (file,) = stored_files()
    file.write_text(content)
    with checking(tmp_path, *FLAGS):
        pass
    assert f"{file}: the list of sent alerts cannot be used" in capfd.readouterr().err
    assert parse(file.read_bytes())


def test_version_1_opens_whole():
    assert json.loads(to_json(*parse(STORED.read_bytes()))) == json.loads(STORED.read_text())
