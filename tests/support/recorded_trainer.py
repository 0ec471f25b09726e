"""A stand-in for the Trainer that the recorder hooks in this process, and that writes to memory."""

import sys
from collections import deque
from types import SimpleNamespace as Fields

from tsmon.recorder import faults, hooks, rank_files, rank_recorder, steering


class MemoryJournal:
    """`records` has what was queued before the last `close`, since a process may then exit."""

    def __init__(self, path, make_folder, actions=()):
        self.path, self.make_folder, self.actions = path, make_folder, actions
        self.requests, self.queued, self.records = deque(), [], []

    def write(self, kind, folders=None, **fields):
        self.queued.append({"type": kind, **fields, **(folders or {})})

    def close(self):
        self.records = list(self.queued)

    def of_type(self, *kinds):
        return [record for record in self.records if record["type"] in kinds]


def journals_in_memory(monkeypatch):
    """Return a list to which each new journal is added."""
    journals = []

    def make(*arguments):
        journals.append(MemoryJournal(*arguments))
        return journals[-1]

    monkeypatch.setattr(rank_files, "Journal", make)
    return journals


class _Model:
    config, is_nan = Fields(model_type="llama"), False

    def forward(self): ...


class _Trainer:
    """`losses` has the losses of each step's batches. `in_step` is called with each step."""

    eval_dataset = None

    def __init__(self, losses=((0.5,), (0.25,)), in_step=None, device="cpu", **arguments):
        usual = {"process_index": 0, "world_size": 1, "logging_nan_inf_filter": True}
        usual |= {"per_device_train_batch_size": 8, "gradient_accumulation_steps": 4}
        self.args = Fields(**usual | arguments, device=Fields(type=device), save_total_limit=1)
        self.state = Fields(global_step=0, max_steps=len(losses), log_history=[])
        self.control = Fields(should_evaluate=False, should_save=False, should_training_stop=False)
        self.model = _Model()
        self.callback_handler = self.handler_class()
        self.callback_handler.model = self.model
        self.data_collator = self.processing_class = None
        self.saves, self.read_losses = [], []
        self._losses, self._in_step = losses, in_step or (lambda step: None)

    def _get_output_dir(self, trial):
        return "out" if trial is None else f"out/{trial}"

    def compute_loss(self): ...

    def training_step(self, model, inputs):
        return Fields(item=lambda: self.read_losses.append(inputs["loss"]) or inputs["loss"])

    def _determine_best_metric(self):
        return self.state.global_step == 1

    def train(self, resume_from_checkpoint=None, trial=None):
        self.tell("on_train_begin")
        for losses in self._losses:
            self._step(losses)
            if self.control.should_training_stop:
                break
        self.log(train_runtime=9)
        self.limit_at_clean_up = self.args.save_total_limit
        return "the result"

    def _step(self, losses):
        self.tell("on_step_begin")
        for loss in losses:
            self.training_step(self.model, {"loss": loss})
        self.state.global_step += 1
        self._in_step(self.state.global_step)
        self.tell("on_step_end")
        self.log(loss=losses[-1])
        if getattr(self.args, "save_strategy", None) == "best":
            self.control.should_save = self._determine_best_metric()
        if self.control.should_save:
            self.saves.append(self.state.global_step)
            self.control.should_save = False
            self.tell("on_save")

    def log(self, **entry):
        self.state.log_history.append(entry)
        self.tell("on_log")

    def tell(self, event):
        self.control = self.callback_handler.call_event(event, self.args, self.state, self.control)

    def save_model(self):
        raise OSError("the disk is full")


class Process:
    """Stands for a job's process, and for its module `transformers.trainer`."""

    def __init__(self, monkeypatch):
        self.is_disabled, self.heard, self.uncaught, self.beating = False, [], [], []
        self._journals, self._monkeypatch = journals_in_memory(monkeypatch), monkeypatch
        heard, beating = self.heard, self.beating

        class CallbackHandler:
            def call_event(self, event, args, state, control):
                heard.append(event)
                return control

        class Pulse:
            def __init__(self, files, phases, *, is_first_rank):
                self.start = lambda: beating.append((files.journal, phases.phase, is_first_rank))
                self.stop = beating.clear

        self.CallbackHandler = CallbackHandler
        self.Trainer = type("Trainer", (_Trainer,), {"handler_class": CallbackHandler})
        monkeypatch.setitem(sys.modules, "torch", Fields(distributed=Fields(is_available=bool)))
        monkeypatch.setattr(sys, "excepthook", lambda *failure: self.uncaught.append(failure[1]))
        monkeypatch.setattr(hooks._LateFailures, "_next_hook", None)
        monkeypatch.setattr(hooks._LateFailures, "recorder", None)
        monkeypatch.setattr(faults, "_said", set())
        monkeypatch.setattr(rank_recorder, "Pulse", Pulse)
        monkeypatch.setattr(steering, "has_nan_weights", lambda model: model.is_nan)
        monkeypatch.delenv("TSMON_RECORDER", raising=False)

    def trainer(self, mode=None, **options):
        """Hook a new Trainer. `mode` is that of `tsmon run`, or None for an enabled environment."""
        if mode:
            self._monkeypatch.setenv("TSMON_RECORDER", mode)
        hooks.install(self, lambda: self.is_disabled)
        return self.Trainer(**options)

    @property
    def recordings(self):
        return [journal for journal in self._journals if journal.path.endswith(".jsonl")]

    @property
    def recording(self):
        (only,) = self.recordings
        return only

    def asking(self, action, at_step):
        """Return an `in_step` at which a request arrives."""
        return lambda step: step == at_step and self.recording.requests.append(action)
