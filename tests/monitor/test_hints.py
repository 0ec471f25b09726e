"""File-system events as hints to poll early."""

import threading

from tests.support.builders import wait_for
from tsmon.monitor.hints import Hints


def test_a_watched_folder_and_a_file_that_is_closed_in_it_are_hinted_until_the_end(tmp_path):
    hinted, others = [], set(threading.enumerate())
    hints = Hints(hinted.append)
    (log := tmp_path / "train.log").touch()
    hints.watch(frozenset([tmp_path]))
    wait_for(lambda: hinted == [tmp_path])
    log.write_text("step 1\n")
    wait_for(lambda: log in hinted)
    hints.stop()
    wait_for(lambda: set(threading.enumerate()) <= others)
