"""What a job's command line, config file or script says of its output folder and intervals.

A script is parsed and never run. Nothing but these few settings leaves this module.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from tsmon.formats.entries import to_number
from tsmon.model.curves import Argument

OUTPUT_DIR = "output_dir"
_NUMBERS = ("logging_steps", "save_steps", "eval_steps", "learning_rate", "save_total_limit")
_NAMES = (OUTPUT_DIR, *_NUMBERS)
# What `TrainingArguments` takes if it is given none.
_DEFAULT_OUTPUT_DIR = "trainer_output"
_ARGUMENTS_CLASS = re.compile(
    r"\w*TrainingArguments|(?:SFT|DPO|GRPO|KTO|PPO|RLOO|ORPO|Reward)Config"
)
_TRAINER = re.compile(r"\bTrainingArguments\b|Trainer\(|\bfrom trl\b")
_TRAINERS_LIBRARIES = re.compile(r"\b(?:transformers|trl|unsloth|peft)\b")

Stated = dict[str, Argument]


class Script(NamedTuple):
    settings: Stated
    uses_trainer: bool


def from_words(words: Sequence[str]) -> Stated:
    """Reads `--name value`, `--name=value`, and the `name=value` of LLaMA-Factory and Hydra."""
    found: dict[str, object] = {}
    for word, following in pairwise([*words, ""]):
        key, equals, value = word.partition("=")
        if equals or key.startswith("--"):
            found[key.lstrip("-").replace("-", "_")] = value if equals else following
    return _known(found)


def from_config(text: str) -> Stated:
    """Reads YAML, and so JSON. The settings may be one level down, as under `training_args`."""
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


def from_script(text: str) -> Script:
    uses_trainer = bool(_TRAINER.search(text) and _TRAINERS_LIBRARIES.search(text))
    try:
        with warnings.catch_warnings(action="ignore"):  # Of the script's own bad escapes.
            nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # It may need a newer Python.
        return Script({}, uses_trainer)
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    constants = _constants(nodes)
    found = [_given(call, constants) for call in calls if _makes_arguments(call)]
    # Of several, there is no telling which one this job has made.
    given = found[0] if len(found) == 1 else {}
    return Script(_known({**dict(_flag_defaults(calls)), **given}), uses_trainer)


def _known(fields: Mapping[Any, object]) -> Stated:
    found: Stated = {}
    if isinstance(folder := fields.get(OUTPUT_DIR), str) and folder.isprintable() and folder:
        found[OUTPUT_DIR] = folder
    for name in _NUMBERS:
        number = to_number(fields.get(name))
        if number is not None and 0 < number < 2**53:
            found[name] = int(number) if number.is_integer() else number
    return found


def _called_name(call: ast.Call) -> str:
    match call.func:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def _makes_arguments(call: ast.Call) -> bool:
    return _ARGUMENTS_CLASS.fullmatch(_called_name(call)) is not None


def _given(call: ast.Call, constants: Mapping[str, object]) -> dict[str, object]:
    """The arguments of a call that are written out, or are the names of constants."""
    nodes = {keyword.arg: keyword.value for keyword in call.keywords}
    if call.args:
        nodes[OUTPUT_DIR] = call.args[0]
    found: dict[str, object] = {}
    if OUTPUT_DIR not in nodes and None not in nodes:  # None stands for `**more`.
        found[OUTPUT_DIR] = _DEFAULT_OUTPUT_DIR
    for name in _NAMES:
        match nodes.get(name):
            case ast.Constant(value=value):
                found[name] = value
            case ast.Name(id=variable) if variable in constants:
                found[name] = constants[variable]
    return found


def _constants(nodes: Sequence[ast.AST]) -> dict[str, object]:
    """The names that are set once, to a plain value."""
    bindings: dict[str, int] = {}
    values: dict[str, object] = {}
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                bindings[name] = bindings.get(name, 0) + 1
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=value)):
                values[name] = value
    return {name: value for name, value in values.items() if bindings[name] == 1}


def _flag_defaults(calls: Sequence[ast.Call]) -> Iterator[tuple[str, object]]:
    """As in `add_argument("--output_dir", default="out")`."""
    for call in calls:
        if _called_name(call) != "add_argument":
            continue
        flags = [str(node.value) for node in call.args if isinstance(node, ast.Constant)]
        for keyword in call.keywords:
            if flags and keyword.arg == "default" and isinstance(keyword.value, ast.Constant):
                yield flags[-1].lstrip("-").replace("-", "_"), keyword.value.value
