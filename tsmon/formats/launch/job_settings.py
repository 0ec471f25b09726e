"""What a job's command line, config file or script says of its output folder and intervals.

A script is parsed and never run. Nothing but these few settings leaves this module.
"""

import ast
import re
import threading
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from tsmon.formats.entries import to_number
from tsmon.formats.launch.script_options import called_name, parse_options
from tsmon.model.curves import Argument

OUTPUT_DIR = "output_dir"
_NUMBERS = ("logging_steps", "save_steps", "eval_steps", "learning_rate", "save_total_limit")
_NAMES = (OUTPUT_DIR, *_NUMBERS)
# What `TrainingArguments` takes if it is given none.
_DEFAULT_OUTPUT_DIR = "trainer_output"
_ARGUMENTS_CLASS = re.compile(
    r"\w*TrainingArguments"
    r"|(?:SFT|DPO|(?:Async)?GRPO|KTO|PPO|RLOO|ORPO|CPO|GKD|Distillation|Reward)Config"
)
_TRAINER = re.compile(r"\bTrainingArguments\b|Trainer\(|\bfrom trl\b")
_TRAINERS_LIBRARIES = re.compile(r"\b(?:(?:sentence_)?transformers|trl|unsloth|peft)\b")

# Neither `catch_warnings` nor, in Python 3.11, `ast.parse` may run on two threads at once.
_parsing = threading.Lock()

Stated = dict[str, Argument]


class Script(NamedTuple):
    settings: Stated
    """The values that it writes out, and the defaults of its options that are sure to hold."""
    flags: Stated
    """What the command gives to its options, in any spelling. This overrules a config file."""
    uses_trainer: bool


def from_words(words: Sequence[str]) -> Stated:
    """Read `--name value`, `--name=value`, and the `name=value` of LLaMA-Factory and Hydra."""
    found: dict[str, object] = {}
    for word, following in pairwise([*words, ""]):
        key, equals, value = word.partition("=")
        if equals or key.startswith("--"):
            found[key.lstrip("-").replace("-", "_")] = value if equals else following
    return _known(found)


def from_config(text: str) -> Stated:
    """Read YAML or JSON. The settings may be one level down, as under `training_args`."""
    import yaml  # Deferred: few jobs name a config file.

    try:
        document = yaml.safe_load(text)
    except Exception:  # A value that does not fit its tag, as in `!!bool x`, raises anything.
        return {}
    if not isinstance(document, dict):
        return {}
    found: Stated = {}
    for table in (*document.values(), document):
        if isinstance(table, dict):
            found |= _known(table)
    return found


def from_script(text: str, words: Sequence[str] = ()) -> Script:
    """Read what a script sets when it is started with these words."""
    uses_trainer = bool(_TRAINER.search(text) and _TRAINERS_LIBRARIES.search(text))
    try:
        with _parsing, warnings.catch_warnings(action="ignore"):  # Of its own bad escapes.
            nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # It may need a newer Python.
        return Script({}, {}, uses_trainer)
    options = parse_options(nodes, words)
    passed = _passed_arguments(nodes)
    settings: dict[str, object] = {}
    flags: dict[str, object] = {}
    for name in _NAMES:
        match passed.get(name):
            case ast.Constant(value=value):
                settings[name] = value
            case ast.Attribute(attr=option):
                settings[name], flags[name] = (
                    options.defaults.get(option),
                    options.given.get(option),
                )
            case None:
                settings[name] = options.defaults.get(name)
                flags[name] = options.given.get(name)
            case _:  # It is worked out, perhaps from an option.
                flags[name] = options.given.get(name)
    return Script(_known(settings), _known(flags), uses_trainer)


def _known(fields: Mapping[Any, object]) -> Stated:
    """Return those of the fields that are settings of interest and have a usable value."""
    found: Stated = {}
    if isinstance(folder := fields.get(OUTPUT_DIR), str) and folder.isprintable() and folder:
        found[OUTPUT_DIR] = folder
    for name in _NUMBERS:
        number = to_number(fields.get(name))
        if number is not None and 0 < number < 2**53:
            found[name] = int(number) if number.is_integer() else number
    return found


def _passed_arguments(nodes: Sequence[ast.AST]) -> dict[str | None, ast.expr]:
    """Return the expressions that a script passes to `TrainingArguments` or its like, by name.

    A variable that is set only once is replaced by its expression.
    """
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    calls = [call for call in calls if _ARGUMENTS_CLASS.fullmatch(called_name(call))]
    if len(calls) > 1:  # There is no telling which one this job has made.
        return dict.fromkeys(_NAMES, calls[0])
    if not calls:
        return {}
    passed = {keyword.arg: keyword.value for keyword in calls[0].keywords}
    if calls[0].args:
        passed[OUTPUT_DIR] = calls[0].args[0]
    if None not in passed:  # None stands for `**more`.
        passed.setdefault(OUTPUT_DIR, ast.Constant(_DEFAULT_OUTPUT_DIR))
    variables = _variables(nodes)
    return {
        name: variables.get(value.id, value) if isinstance(value, ast.Name) else value
        for name, value in passed.items()
    }


def _variables(nodes: Sequence[ast.AST]) -> dict[str, ast.expr]:
    """Return the variables that are set only once, each with its expression."""
    bindings: Counter[str] = Counter()
    values: dict[str, ast.expr] = {}
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                bindings[name] += 1
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                values[name] = value
    return {name: value for name, value in values.items() if bindings[name] == 1}
