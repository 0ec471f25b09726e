"""Tells a training job that died before its first step from any other program that died."""

import re

from tsmon.formats.endings.text import visible_lines
from tsmon.formats.endings.tracebacks import Traceback, tracebacks, without_prefixes

BANNERS = (b"Unsloth: Will patch", b"==((====))==", b"[INFO|trainer.py", b"[INFO|training_args.py")
"""What the libraries for fine-tuning print as they load."""

_TRAINING_CODE = re.compile(
    r"transformers/(?:trainer|training_args)\w*\.py$|/trl/trainer/|/llamafactory/train/"
    r"|/axolotl/(?:cli/)?train\.py$|/swift/cli/(?:sft|rlhf|pt)\.py$"
)
_TRAINING_CLASS = re.compile(
    r"TrainingArguments|\b(?:SFT|DPO|GRPO|KTO|ORPO|CPO|PPO|RLOO|Reward)(?:Config|Trainer)\b"
)
_LIBRARIES = "transformers|trl|peft|unsloth|unsloth_zoo"
_LIBRARY_CODE = re.compile(rf"/(?:{_LIBRARIES})/")
_LIBRARY_IMPORT = re.compile(rf"^(?:ModuleNotFound|Import)Error: .*'(?:{_LIBRARIES})\b")
_TRAINING_SCRIPT = re.compile(r"train(?!ed)|fine[_-]?tun|sft|dpo(?!int)|grpo", re.IGNORECASE)
# The same libraries serve these, and their names often repeat that of the training.
_OTHER_SCRIPT = re.compile(
    r"infer|eval|predict|generat|serve|chat|test|merge|export|convert|download", re.IGNORECASE
)


def is_failed_start(text: bytes, *, has_banner: bool) -> bool:
    """Return whether the text in which a job ends shows that it was to train with a Trainer.

    `has_banner` says that the job has printed one of `BANNERS`.
    """
    found = tracebacks(without_prefixes(visible_lines(text)))
    if not found:
        return False
    script = _script_of(found[0])
    if _OTHER_SCRIPT.search(script):
        return False
    if has_banner or any(map(_names_a_trainer, found)):
        return True
    return bool(_TRAINING_SCRIPT.search(script)) and any(map(_names_a_library, found))


def _files_of(traceback: Traceback) -> list[str]:
    return [frame.file.replace("\\", "/") for frame in traceback.frames]


def _script_of(traceback: Traceback) -> str:
    """Return the name of the file in which a traceback begins, if it shows one."""
    scripts = (file for file in _files_of(traceback) if "runpy" not in file)
    return next(scripts, "").rpartition("/")[2]


def _names_a_trainer(traceback: Traceback) -> bool:
    is_in_its_code = any(map(_TRAINING_CODE.search, _files_of(traceback)))
    return is_in_its_code or any(map(_TRAINING_CLASS.search, traceback.exceptions))


def _names_a_library(traceback: Traceback) -> bool:
    is_in_its_code = any(map(_LIBRARY_CODE.search, _files_of(traceback)))
    return is_in_its_code or any(map(_LIBRARY_IMPORT.search, traceback.exceptions))
