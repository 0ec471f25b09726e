from tests.support.edges import either_side
from tests.support.live_runs import of_a_job
from tsmon.model.evidence.job import Recorder


@either_side("recorder", {Recorder.UNASKED: False, Recorder.BYPASSED: True})
def test_a_recorder_that_was_bypassed_is_named_at_once(recorder, expected):
    assert ("not-recorded" in of_a_job(gap=1, job={"recorder": recorder})) == expected


@either_side("gap", {6: False, 6.1: True})
def test_a_recording_is_missed_after_a_minute_of_training(gap, expected):
    assert ("not-recorded" in of_a_job(gap=gap, job={"recorder": Recorder.EXPECTED})) == expected


@either_side("recorder", {Recorder.BYPASSED: "PYTHONPATH", Recorder.EXPECTED: "sitecustomize.py"})
def test_the_advice_fits_the_cause(recorder, expected):
    assert expected in of_a_job(gap=7, job={"recorder": recorder})["not-recorded"].advice
