"""The sentences on a run's findings, its progress and a loss that is not there."""

from pathlib import Path

import pytest

from tests.support.staged import finding, logged, staged
from tsmon.model.evidence import Process
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.evidence.job import Job, NoConsoleReason
from tsmon.model.evidence.machine import Gpu, Samples, Usage
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.evidence.remote import Remote
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.recording import CONSOLE, STATE, Origin, Recording
from tsmon.model.report import Guidance, State, Traits
from tsmon.model.run import Problem
from tsmon.output.diagnosis import circumstances, diagnosis, phase, progress, run_heading, why_empty
from tsmon.output.preflight import preflight_lines
from tsmon.text.lines import line, plain

NOW = 10_000.0


def texts(lines):
    return [plain(row) for row in lines]


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({}, "error"),
        ({"active": False}, "error, over"),
        ({"active": False, "traits": Traits(spoils=False, is_momentary=True)}, "error"),
        ({"caused_by": "nan"}, "error, explained by nan"),
    ],
)
def test_a_finding_says_if_it_is_over_or_explained(fields, text):
    assert circumstances(finding("a", **fields)) == text


def test_advice_follows_a_root_cause_and_its_command_is_never_broken():
    advice, command = ("Mend it.",), "trainer.train(resume_from_checkpoint=here)"
    findings = [
        finding("a", guidance=Guidance(advice, resume_command=command)),
        finding("b", guidance=Guidance(advice), caused_by="a"),
        finding("c", "warning", guidance=Guidance(advice)),
    ]
    problems = [Problem(Path(path), "is cut") for path in ("/runs/run/a/b", "/logs/c")]
    report = staged(findings=findings, problems=problems, step=5)
    assert plain(run_heading(report)) == "run  running, step 5 of 1000"
    assert texts(diagnosis(report, 30)) == [
        *("✖ a  error", "  About a.", "  Mend it. To resume:", f"    {command}"),
        *("✖ b  error, explained by a", "  About b."),
        *("▲ c  warning", "  About c.", "  Mend it."),
        *("? a/b: is cut", "? /logs/c: is cut"),
    ]


def doing(what, seconds=0, **fields):
    return Ranks((Rank(phase=what, **fields),), beat_at=NOW - seconds)


def slurm(state, **fields):
    return SlurmJob("81", "81", "train", state, submitted_at=0, **fields)


def test_progress_has_each_fact_that_is_known():
    gpus = Gpu(0, None, 9, 20e9, 80e9), Gpu(1, None, 9, 30e9, 40e9), Gpu(2)
    report = staged(
        logged(5, loss=[1]),
        doing("saving", 40),
        Remote("far"),
        slurm("RUNNING", nodes="n7", ends_at=NOW + 5400, jobs_after=2),
        Usage(Samples(), gpus=gpus),
        recordings=(Recording(CONSOLE), Recording(STATE)),
        wrote_at=NOW - 120,
        steps_per_second=2,
        ends_at=NOW + 300,
        elapsed=600,
        epoch=1.2345,
    )
    assert progress(report, NOW) == [
        *("step 5 of 1000", "saving, 40 s", "on far", "job 81 on n7, limit in 1h30, 2 more queued"),
        *("3 GPUs 50/120 GB", "console log, 2m old", "2 steps/s", "5m left", "10m trained"),
        "epoch 1.23",
    ]


@pytest.mark.parametrize(
    ("report", "facts"),
    [
        (staged((), Usage(Samples()), wrote_at=NOW), []),
        (staged(recordings=(Recording(STATE),)), []),
        (staged((), Usage(Samples(), gpus=(Gpu(0),))), ["1 GPU"]),
        (staged((), slurm("PENDING", reason="Priority")), ["job 81 PENDING (Priority)"]),
        (
            staged(recordings=(Recording(STATE, origin=Origin(deleted=True)),), wrote_at=NOW),
            ["state file, no longer on disk, <1m old"],
        ),
    ],
)
def test_progress_leaves_out_what_is_not_known(report, facts):
    assert progress(report, NOW) == facts


@pytest.mark.parametrize(
    ("report", "text"),
    [
        (staged((), doing("evaluating", 60)), "evaluating, 1m"),
        (staged((), doing("training")), None),
        (staged((), doing("saving", has_ended=True)), None),
        (staged((), doing("saving"), state=State.CRASHED), None),
    ],
)
def test_a_phase_is_named_while_a_live_job_does_not_train(report, text):
    assert phase(report, NOW) == text


JOB = Job("train.py", 0, Process("here", 7, 0))
UNSEEN = Job("train.py", 0, JOB.process, no_console_reason=NoConsoleReason.NOWHERE)
READ = {"recordings": (Recording(CONSOLE), Recording(STATE))}
HELD_BACK = {"recordings": (Recording(STATE), Recording(CONSOLE, holds_back=True)), "step": 5}
QUEUED = {"state": State.QUEUED}


@pytest.mark.parametrize(
    ("report", "phrases"),
    [
        (staged(), ["No save", "step save_steps"]),
        (staged(arguments={"save_steps": 70}), ["No save", "step 70"]),
        (staged(**READ), ["console log yet", "500"]),
        (staged(arguments={"logging_steps": 30}, **READ), ["console log yet", "every 30 steps"]),
        (staged(state=State.CRASHED), ["ended", "no log or save"]),
        (staged(state=State.FINISHED, **READ), ["ended", "console log", "500"]),
        (staged((), JOB, doing("loading")), ["first step"]),
        (staged((), UNSEEN, doing("training")), ["No save"]),
        (staged((), JOB, starting=True), ["train.py (pid 7)", "progress bar"]),
        (staged((), JOB), ["No save"]),
        (staged(starting=True), ["No save"]),
        (staged((), slurm("RUNNING"), **QUEUED), ["ended job 81", "next start"]),
        (staged((), slurm("PENDING"), **QUEUED), ["job 81 waits in the queue."]),
        (staged((), slurm("PENDING", reason="Resources"), **QUEUED), ["nodes", "(Resources)"]),
        (staged((), slurm("RUNNING")), ["job 81 has started"]),
        (staged((), slurm("RUNNING"), **HELD_BACK), ["python -u"]),
        (staged((), slurm("RUNNING"), step=5, **READ), ["console log yet"]),
        (staged((), slurm("FAILED"), **HELD_BACK), ["state file yet"]),
        (staged((), slurm("FAILED")), ["No save"]),
    ],
)
def test_a_run_with_no_loss_says_why(report, phrases):
    sentence = why_empty(report)
    assert [phrase for phrase in phrases if phrase not in sentence] == []


@pytest.mark.parametrize(
    "report",
    [
        pytest.param(staged(logged(loss=[1])), id="it has a loss"),
        pytest.param(staged(logged(reward=[1])), id="it has a reward"),
        pytest.param(staged(state=State.UNREADABLE), id="a problem says why"),
        pytest.param(staged((), UNSEEN), id="a finding says why"),
    ],
)
def test_no_reason_is_given_where_none_is_needed(report):
    assert why_empty(report) is None


ROW = [("<s>", False, True), ("Hi", False, False), (" you", True, False), ("</s>", True, True)]


def preflight(monkeypatch, *facts, width=None):
    monkeypatch.setattr("tsmon.output.preflight.terminal_width", lambda: width)
    return list(preflight_lines(3, *facts))


def test_a_preflight_shows_the_row_the_findings_and_what_became_of_each_other_check(monkeypatch):
    counts = Inspection(tokens=4, counted_tokens=2)
    reasons = {"a": None, "b": "it is odd", "c": None, "d": "it is big", "e": "it is odd"}
    lines = preflight(monkeypatch, counts, ROW, [finding("f"), finding("g")], reasons)
    title, counted, _, legend, _, _, *results = texts(lines)
    assert "3 steps" in title and counted == counts.text
    assert legend.startswith("The first row") and "[[ ]]" in legend
    assert lines[4] == line(
        *(("<s>", " bold"), "Hi", ("[[", "dim"), (" you", "accent"), ("</s>", "accent bold")),
        ("]]", "dim"),
    )
    assert results[:5] == ["✖ f  error", "  About f.", "✖ g  error", "  About g.", "✓ Passed: a, c"]
    unchecked = [text.partition("since ")[2] for text in results[5:]]
    assert unchecked == ["it is odd: b, e", "it is big: d"]


@pytest.mark.parametrize(("row", "phrase", "count"), [(ROW, "no labels", 6), ([], "No row", 5)])
def test_a_preflight_says_if_there_is_no_row_or_no_label(monkeypatch, row, phrase, count):
    lines = texts(preflight(monkeypatch, Inspection(), row, [], {}))
    assert phrase in lines[3] and len(lines) == count


def test_a_preflight_is_wrapped_to_the_terminal(monkeypatch):
    lines = preflight(monkeypatch, Inspection(), [], [], {"a": "it is odd"}, width=30)
    *_, first, second = texts(lines)
    assert first.startswith("? ") and second.endswith("odd: a")
