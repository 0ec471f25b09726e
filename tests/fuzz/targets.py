"""Each target takes any bytes. Any exception but the parser's own refusal is a find."""

import contextlib
import io
import os
import tempfile
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from tests.support import replay_slurm
from tests.support.builders import entries, in_memory
from tests.support.consoles import LINE_ENDS, OOM, Training, cancelled, prefixed, traceback
from tests.support.recordings import STORED, STORED_RECENT
from tsmon.alerts import store as alert_store
from tsmon.alerts.memory import AlertMemory
from tsmon.charts.machine import time_chart
from tsmon.demo.writer import event_record, framed, model_file_bytes, safetensors_bytes
from tsmon.formats.checkpoint.tensor_files import (
    check_safetensors,
    check_torch_adapter,
    check_torch_file,
)
from tsmon.formats.checkpoint.trainer_state import read_state, sample_state
from tsmon.formats.checkpoint.training_args import read_training_args
from tsmon.formats.completions import read_completions
from tsmon.formats.console.pane import PaneParser
from tsmon.formats.console.pane_text import Transcript
from tsmon.formats.console.parser import ConsoleParser
from tsmon.formats.endings.text import last_lines
from tsmon.formats.jsonl import JsonlParser
from tsmon.formats.launch import batch_script, job_settings
from tsmon.formats.launch.slurm_files import file_names, stated_streams, submit_line
from tsmon.formats.launch.slurm_tables import from_sacct, from_squeue
from tsmon.formats.recent_job import attempts_in, job_file, job_in
from tsmon.formats.recorder_file import RecorderParser, address_in
from tsmon.formats.tfevents.parser import EventsParser
from tsmon.health.judge import judge
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import Origin
from tsmon.model.report import Snapshot
from tsmon.monitor.load import load
from tsmon.output import run_table
from tsmon.output.diagnosis import progress
from tsmon.output.document import document
from tsmon.output.machine import machine_lines
from tsmon.output.stacks import stack_lines
from tsmon.query.fields import QueryError
from tsmon.query.filter import matching
from tsmon.remote import wire
from tsmon.remote.decoder import Decoder
from tsmon.remote.encoder import Encoder
from tsmon.runs.building.assemble import assemble
from tsmon.runs.group import Group
from tsmon.runs.grouping.grouper import Grouper
from tsmon.settings import Settings, UsageError, file_notice
from tsmon.settings import load as load_settings
from tsmon.storage.errors import FormatError
from tsmon.ui import remembered

SAMPLES = Path(__file__).parents[2] / "sample_runs"
GRPO = Path(__file__).parents[1] / "data" / "grpo"
PLACE = Place(Path("/run"), Path("/run"))


def read_from(name, recordings):
    origin = Origin(PLACE.path / name, 1e9)
    return Reading(PLACE, tuple(replace(recording, origin=origin) for recording in recordings))


def carry_through(**readings):
    """What a parser accepts must also get through merging, the rules and the JSON."""
    report = judge(assemble(Group(PLACE, "run", **readings), {}), 2e9)
    assert not report.run.problems, report.run.problems
    document([report], [], 2e9)
    return report


def state(data):
    with contextlib.suppress(FormatError):
        sample_state(io.BytesIO(data))
        carry_through(own=read_from("state", [read_state(io.BytesIO(data)).recording]))


def arguments(data):
    """The bytes as the file and as the pickle in it, since a zip's checksum stops most changes."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("training_args/data.pkl", data)
    for content in (data, packed.getvalue()):
        with contextlib.suppress(FormatError):
            assert all(
                isinstance(value, str | int | float)
                for value in read_training_args(content).values()
            )


def feed(parser, data):
    cut = data[-1] * len(data) // 256 if data else 0
    with contextlib.suppress(FormatError):
        for piece in (data[:cut], data[cut:]):
            parser.feed(piece)
            recordings = parser.recordings()
        last_lines(parser.end)
        if recordings:
            carry_through(logs=[read_from("log", recordings)])
            carry_through(logs=[read_from("log", recordings), read_from("copy", recordings)])


def tfevents(data):
    """The bytes as they are, and with their checksums mended so that the decoder is reached."""
    feed(EventsParser("events.out.tfevents.1.host.1.0"), data)
    mended, at = b"", 0
    while at + 12 < len(data):
        length = int.from_bytes(data[at : at + 2], "little")
        mended += framed(data[at + 12 : at + 12 + length])
        at += 16 + length
    feed(EventsParser("events"), mended)


def jsonl(data):
    feed(JsonlParser("trainer_log.jsonl"), data)


def recording(data):
    feed(RecorderParser("_tsmon-1-1-rank0.jsonl"), data)
    ranks = [RecorderParser("rank0"), RecorderParser("rank1")]
    for parser, own in zip(ranks, data.partition(b"\f")[::2], strict=True):
        parser.feed(own)
    if logs := [read_from(one.name, one.recordings()) for one in ranks if one.recordings()]:
        run = carry_through(logs=logs).run
        machine_lines(run, 80)
        if recorded := run.find(Ranks):
            stack_lines(recorded, 80, 20)
            if recorded.first.time_spent.figures:
                time_chart(recorded.first.time_spent, 0)


def recent_run(data):
    """A file of either shelf of the recent runs."""
    first_line = data.partition(b"\n")[0]
    with contextlib.suppress(FormatError):
        assert Path(address_in(first_line).real_folder).is_absolute()
    with contextlib.suppress(FormatError):
        stored, attempts = job_in(first_line), attempts_in(data, Path("/job.jsonl"))
        assert job_in(job_file(stored, attempts).partition(b"\n")[0]).job.name
        job = replace(stored.job, ended_at=stored.seen_at)
        for run in Grouper().group([Reading(PLACE, tuple(attempts), job=job)]).groups:
            carry_through(logs=run.logs, jobs=run.jobs)


@cache
def flagged_report():
    return in_memory(entries(300, loss=lambda step, healthy: healthy if step < 150 else 0.0))


def sent_alerts(data):
    """What a follower has stored must let the next one carry on, and be stored again."""
    with contextlib.suppress(FormatError):
        stored, undelivered = alert_store.parse(data)
        for sent in stored.sent.runs.values():
            memory = AlertMemory(flagged_report(), stored.sent.time, lambda _: False)
            memory.begin_at_the_start(sent)
            memory.take(flagged_report(), 2e9)
        assert alert_store.parse(alert_store.to_json(stored, undelivered))


def weights(data):
    for check in (check_safetensors, check_torch_file, check_torch_adapter):
        with contextlib.suppress(FormatError):
            check(io.BytesIO(data))


def settings_file(data):
    with tempfile.NamedTemporaryFile() as file, contextlib.suppress(UsageError):
        file.write(data)
        file.flush()
        file_notice(load_settings(Path(file.name), ["zero-loss"], print), ())


def console(data):
    feed(ConsoleParser("train.log"), data)
    output, errors = ConsoleParser("train.out"), ConsoleParser("train.err")
    for line in data.split(b"{"):
        entry, _, rest = line.partition(b"}")
        output.feed(b"{%b}\n" % entry)
        errors.feed(rest)
    with contextlib.suppress(FormatError):
        if recordings := output.recordings_with(errors):
            carry_through(logs=[read_from("log", recordings)])


def pane(data):
    """Form feeds part the copies of the pane."""
    parser = PaneParser(Transcript(["train.py"], 0), None)
    with contextlib.suppress(FormatError):
        for copy in data.decode(errors="replace").split("\f"):
            parser.take(copy.split("\n"), 1e6)
            recordings = parser.recordings("pane")
        carry_through(logs=[read_from("pane", recordings)])


@cache
def sample_reports():
    return [judge(run, 2e9) for run in load([SAMPLES], Settings())[0]]


def run_filter(data):
    with contextlib.suppress(QueryError):
        matching(sample_reports(), data.decode(errors="replace"), 2e9)


def sbatch(data):
    script = data.decode(errors="replace")
    batch_script.commands(script, Path("/project"), {"1": "sft"})
    submit_line(script)
    file_names(stated_streams(script, ()), SlurmJob("5_0", "7", "sft", "RUNNING", 0), "me")


def job_setup(data):
    """A job's script, its config file and its command line."""
    text = data.decode(errors="replace")
    stated = job_settings.from_script(text).settings
    stated |= job_settings.from_config(text) | job_settings.from_words(text.split())
    assert all(isinstance(value, str | int | float) for value in stated.values())


def view(data):
    with contextlib.suppress(ValueError, RecursionError, remembered._NewerFileError):
        choices = remembered._parsed(data.decode(), Path("view.json"))
        assert remembered.Choices().with_change(remembered.Choices(), choices).sort == choices.sort


def completions(data):
    with contextlib.suppress(FormatError):
        for one in read_completions(io.BytesIO(data), 0):
            assert isinstance(one.text, str) and isinstance(one.prompt, str)


def slurm_table(data):
    for read in (from_squeue, from_sacct):
        with contextlib.suppress(FormatError):
            for row in read(os.fsdecode(data)):
                assert row.job.text and row.job.run_id.path.is_relative_to("/slurm")


def stream(data):
    """What passes the checks can be shown."""
    frames, decoder = wire.Frames(io.BytesIO(data)), Decoder(Snapshot)
    with contextlib.suppress(FormatError, EOFError):
        while True:
            reports = decoder.decode(frames.next_message()).reports
            document(reports, (), 2e9)
            for report in reports:
                assert run_table.cells(report, 2e9, run_table.columns_for(reports, (), 2e9))
                progress(report, 2e9)


def made_up_stream():
    encoder = Encoder()
    snapshots = (Snapshot((in_memory(entries(last)),)) for last in (30, 40))
    return b"".join(wire.frame(encoder.encode(snapshot)) for snapshot in snapshots)


def made_up_consoles():
    ranks = traceback(OOM, prefix="[rank1]: ") + cancelled("TIME LIMIT") + "Killed\n"
    buffered = Training(24, 4, 9, 10, warmup=12, buffered=True, draws_every=3).run()
    sampled = Training(12, 2, 5, first_step=True, version=4).run().finish().text()
    return [
        Training(30, 1).run().text(),
        buffered.error(ranks).exit().text(),
        prefixed(LINE_ENDS["trimmed"](sampled), "docker"),
        "logging_steps=4\nSaving model checkpoint to a/checkpoint-8\n"
        + buffered.finish().text("out"),
    ]


def one_of_each_type(path):
    by_type = {line.split(b",")[0]: line for line in path.read_bytes().splitlines(keepends=True)}
    return b"".join(by_type.values())


def seeds():
    crashed = SAMPLES / "oom_crash"
    log = (crashed / "train.log").read_bytes()
    saved = (crashed / "checkpoint-100/trainer_state.json").read_bytes()
    with zipfile.ZipFile(crashed / "checkpoint-100/training_args.bin") as archive:
        pickled = archive.read(
            next(name for name in archive.namelist() if name.endswith("data.pkl"))
        )
    written = event_record(1e9) + event_record(
        1e9, 0, "args/text_summary", '{"max_steps": 9, "output_dir": "out"}'
    )
    for step in (1, 2):
        written += b"".join(
            event_record(1e9 + step, step, tag, 0.5)
            for tag in ("train/loss", "train/epoch", "eval/f1")
        )
    lines = (
        b'{"current_steps": 5, "total_steps": 9, "loss": 1.5, "lr": 1e-4, '
        b'"epoch": 0.1, "elapsed_time": "0:00:07"}\n'
        b'{"loss": 1.2, "epoch": 0.2, "global_step/max_steps": "7/9", '
        b'"elapsed_time": "1m 3s", "a": {"b": 1}}\n'
    )
    recorded = [one_of_each_type(path) for path in sorted(STORED.glob("_tsmon/*"))]
    return {
        state: [
            saved,
            b"".join(saved.split())[:1500],
            b"title\n| " + saved[:900].replace(b"\n", b" |\n| "),
        ],
        arguments: [pickled, (crashed / "checkpoint-100/training_args.bin").read_bytes()],
        tfevents: [written],
        jsonl: [lines],
        recording: [*recorded, b"\f".join(recorded)],
        recent_run: [path.read_bytes() for path in sorted(STORED_RECENT.glob("*/*"))],
        sent_alerts: [STORED.with_name("alerts_version_1.json").read_bytes()],
        weights: [
            safetensors_bytes({"q.lora_A.weight": [1.0], "q.lora_B.weight": [0.0, 2.0]}),
            model_file_bytes("adapter_model.bin"),
        ],
        settings_file: [
            b'ignore = ["zero-loss"]\npinned = "kl"\ntheme = "light"\ninterval = 0.5\n'
            b'flag_if = ["eval_loss > 2"]\n[directions]\nkl = "lower"\n'
            b'[hosts]\nbox = "~/tsmon"\n[alerts]\nexec = ["true"]\n'
        ],
        console: [
            log[:1200],
            log[-1800:],
            b"Num Epochs = 3\nTotal optimization steps = 90\n{'loss': 1.0, 'epoch': 0.5}\n",
            *(text.encode() for text in made_up_consoles()),
        ],
        pane: [b"\f".join("\n".join(last_lines(log[:end])).encode() for end in (900, 2000))],
        sbatch: [
            b"#!/bin/sh\n#SBATCH -o 'logs/%x-%4a.out' # why\nD=${1:-a}; cd ~/$D\n"
            b'for n in $(seq 2); do srun python t.py --output_dir "o/$n" \\\n 2>&1 | tee l; done'
        ],
        job_setup: [
            b"from transformers import Trainer\nOUT = 'o'\n"
            b"p.add_argument('--max_steps', default=9)\n"
            b"Trainer(args=TrainingArguments(OUT, logging_steps=0.1, run_name=f'{OUT}'))",
            b"base: &a {max_steps: 0x10, at: 2026-01-01}\nargs:\n  <<: *a\n"
            b"  output_dir: !!str o\n  logging_steps: !!float 5\n  fp16: !!bool yes",
            b"fp16: !!bool x",
            b"--output_dir o --logging-steps=5 max_steps=1e3",
        ],
        view: [
            b'{"version": 1, "columns": ["kl"], "hidden": ["box:/a"], "sort": "loss", '
            b'"reverse": true, "smoothing": "auto", "theme": "light"}'
        ],
        completions: [min(GRPO.rglob("*.parquet")).read_bytes()],
        slurm_table: [
            text.encode() for text in replay_slurm.recorded()["stages"]["ended"].values()
        ],
        stream: [made_up_stream()],
        run_filter: [
            b"!finished learning_rate >= 1e-4 best:eval_loss<2 fp16=false zero-loss eta>nan"
        ],
    }
