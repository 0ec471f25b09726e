"""Throwaway Python environments, for `tsmon enable` to write in."""

import subprocess
import sysconfig
import venv

from tests.support.shells import user_environment

# As much of Transformers and torch as the recorder touches.
_STAND_IN = """
import os, sys, types
sys.modules["torch"] = types.SimpleNamespace(cuda=types.SimpleNamespace(is_initialized=bool))
class CallbackHandler:
    model = None
    def call_event(self, event, args, state, control, **options): return control
class Trainer:
    max_steps = 3
    def __init__(self, folder):
        os.makedirs(folder, exist_ok=True)
        self.callback_handler = CallbackHandler()
        self.args = types.SimpleNamespace(
            output_dir=folder, process_index=0, world_size=1, logging_nan_inf_filter=False,
            device=types.SimpleNamespace(type="cpu"),
        )
    def _get_output_dir(self, trial): return self.args.output_dir
    def save_model(self): raise OSError("the disk is full")
    def train(self):
        state = types.SimpleNamespace(global_step=0, max_steps=self.max_steps, log_history=[])
        control = types.SimpleNamespace(should_evaluate=False, should_save=False)
        self.callback_handler.call_event("on_train_begin", self.args, state, control)
        self.loop(state, control)
        print("trained")
    def loop(self, state, control):
        for state.global_step in (1, 2, 3):
            state.log_history.append({"loss": 1 / state.global_step, "step": state.global_step})
            self.callback_handler.call_event("on_log", self.args, state, control)
"""


class Venv:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python = folder / "bin" / "python"
        (self.site_packages,) = folder.glob("lib/python*/site-packages")

    def with_stand_in(self):
        (package := self.site_packages / "transformers").mkdir()
        (package / "__init__.py").touch()
        (package / "trainer.py").write_text(_STAND_IN)
        return self

    def with_real_trainer(self):
        """It sees the packages of the Python that runs the tests, but none of their hooks."""
        import transformers

        folders = {sysconfig.get_path("purelib"), transformers.__path__[0].rpartition("/")[0]}
        (self.site_packages / "shared.pth").write_text("\n".join(folders))
        return self

    def run(self, program, *, launcher=(), **variables):
        command = [*launcher, self.python, "-c", program]
        environment = user_environment(**variables)
        return subprocess.run(command, env=environment, capture_output=True, text=True)
