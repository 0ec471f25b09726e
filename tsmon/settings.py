"""One frozen Settings, from the flags and the optional TOML file."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tsmon.model.expression import ExpressionError, Threshold
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Store
from tsmon.storage.text import decode
from tsmon.text.choices import unknown

THEMES = ("dark", "light")
# Faster than this, the poll would be a busy loop; slower, the monitor would be no monitor.
INTERVALS = (0.01, 3600.0)
_ALERT_KEYS = ("notify", "exec")
_RESULT_KEYS = ("ignore", "directions", "flag_if")
_DIRECTIONS = {"higher": 1, "lower": -1}


class UsageError(Exception):
    """A flag, setting or name from the user cannot be used. The message says what would do."""


@dataclass(frozen=True)
class Settings:
    """All that the user can choose, in a file or with flags."""

    ignore: tuple[str, ...] = ()
    directions: Mapping[str, int] = field(default_factory=dict)
    pinned: tuple[str, ...] = ()
    theme: str = "dark"
    interval: float = 2.0
    ascii: bool = False
    logs: tuple[str, ...] = ()
    attach: bool = True
    """Whether to ask the machine about processes, panes and GPUs."""
    finds_jobs: bool = True
    mine: bool = False
    notify: tuple[str, ...] = field(default=(), repr=False)
    exec: tuple[str, ...] = ()
    alert_verdicts: bool = False
    flag_if: tuple[Threshold, ...] = ()
    hosts: Mapping[str, str] = field(default_factory=dict)
    """The command that runs tsmon on a host, where that is not `tsmon`."""
    file: Path | None = field(default=None, compare=False)
    """The settings file that was read."""
    local_changes: tuple[str, ...] = field(default=(), compare=False)
    """The settings that bear on results, and that a file in the current folder has changed."""


def load(config: Path | None, rules: Collection[str], warn: Callable[[str], None]) -> Settings:
    """Read `config`, else `tsmon.toml` in the current folder, else the user's own file."""
    store = Store()
    if config is not None:
        return Settings(**_read(store, config, rules))
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    users, local = Path(config_home, "tsmon", "tsmon.toml"), Path("tsmon.toml")
    users_values = _read(store, users, rules) if store.exists(users) else {}
    if not store.exists(local) or store.resolve(local) == store.resolve(users):
        return Settings(**users_values)

    # Anyone may have put this file here, so it can neither run a command nor redirect alerts.
    values = _read(store, local, rules)
    if not values.keys().isdisjoint(_ALERT_KEYS):
        advice = f"to trust it, pass --config {local}"
        warn(f"{local}: [alerts] is ignored in the current folder; {advice}")
    if "hosts" in values:
        warn(f"{local}: [hosts] is ignored in the current folder; to trust it, pass --config")
    values["hosts"] = users_values.get("hosts", {})
    values["local_changes"] = tuple(
        key for key in _RESULT_KEYS if (values.get(key) or None) != (users_values.get(key) or None)
    )
    return Settings(**values | {key: users_values.get(key, ()) for key in _ALERT_KEYS})


def file_notice(settings: Settings, flags: Collection[str]) -> str | None:
    """Return a line on how the settings file changes results, or None if there is nothing to say.

    Unlike a flag, a file is easily forgotten, and one in the current folder may be anybody's.
    `flags` names the settings that the command line replaces.
    """
    changed = [key for key in settings.local_changes if key not in flags]
    effects = []
    if settings.ignore and "ignore" not in flags:
        effects.append(f"turns off {', '.join(dict.fromkeys(settings.ignore))}")
    if "directions" in changed:
        for metric, direction in settings.directions.items():
            effects.append(f"counts a {'higher' if direction > 0 else 'lower'} {metric} as better")
    if "flag_if" in changed:
        effects += [f"flags {threshold.text}" for threshold in settings.flag_if]
    effects += [f"drops your own '{key}'" for key in changed if not getattr(settings, key)]
    return f"{settings.file} {'; '.join(effects)}" if effects else None


def _read(store: Store, path: Path, rules: Collection[str]) -> dict[str, Any]:
    """Return the fields of `Settings` that a file gives.

    Raises UsageError, which names the file.
    """
    import tomllib  # Deferred: most people have no settings file.

    if not store.is_file(path):
        raise UsageError(f"{path}: {'not a file' if store.exists(path) else 'no such file'}")
    try:
        document = tomllib.loads(decode(store.read_small(path), "strict"))
        return _checked(document, rules) | {"file": path}
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except RecursionError:
        raise UsageError(f"{path}: nested too deeply") from None
    except (ValueError, FormatError) as error:
        raise UsageError(f"{path}: {error}") from None


def _checked(document: dict[str, Any], rules: Collection[str]) -> dict[str, Any]:
    """Turn a TOML document into fields of `Settings`.

    Raises ValueError for a wrong key or value.
    """
    readers: dict[str, Callable[[object], object]] = {
        "ignore": lambda value: tuple(
            _choice("rule", rule, rules) for rule in _texts("ignore", value)
        ),
        "pinned": lambda value: _texts("pinned", value),
        "theme": lambda value: _choice("theme", value, THEMES),
        "interval": _interval,
        "directions": _directions,
        "hosts": _hosts,
        "flag_if": lambda value: tuple(map(_threshold, _texts("flag_if", value))),
    }
    values: dict[str, Any] = {}
    for key, value in document.items():
        if key in readers:
            values[key] = readers[key](value)
        elif key == "alerts":
            for name, texts in _table(key, value).items():
                values[_choice("key in [alerts]", name, _ALERT_KEYS)] = _texts(name, texts)
        elif key in _ALERT_KEYS:
            raise ValueError(f"'{key}' belongs under [alerts]")
        else:
            raise ValueError(unknown("key", key, [*readers, "alerts"]))
    return values


def _interval(value: object) -> float:
    """Return the setting `interval` in seconds. Raises ValueError if it is out of range."""
    shortest, longest = INTERVALS
    if (type(value) is int or type(value) is float) and shortest <= value <= longest:
        return float(value)
    raise ValueError(f"'interval' must be a number of seconds from {shortest} to {longest:g}")


def _directions(value: object) -> dict[str, int]:
    """Return the table `directions` as 1 or -1 for each metric."""
    return {
        name: _DIRECTIONS[_choice(f"direction for {name}:", word, _DIRECTIONS)]
        for name, word in _table("directions", value).items()
    }


def _hosts(value: object) -> dict[str, str]:
    """Return the table `hosts`, with the command that runs tsmon on each."""
    commands = _table("hosts", value)
    if not all(isinstance(command, str) and command.strip() for command in commands.values()):
        raise ValueError('[hosts] takes a command for each host: "gpu.lab" = "~/venv/bin/tsmon"')
    return commands


def _threshold(text: str) -> Threshold:
    try:
        return Threshold.parse(text)
    except ExpressionError as error:
        raise ValueError(f"flag_if {error.placed_in(text)}") from None


def _choice(kind: str, value: object, choices: Collection[str]) -> str:
    """Return the value if it is one of the choices, and else raise ValueError."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(unknown(kind, str(value), choices))
    return value


def _texts(key: str, value: object) -> tuple[str, ...]:
    """Return a string or a list of strings as a tuple, and else raise ValueError."""
    texts: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(f"'{key}' must be a string or a list of strings")
    return tuple(texts)


def _table(key: str, value: object) -> dict[str, Any]:
    """Return a setting's value if it is a TOML table, and else raise ValueError."""
    if not isinstance(value, dict):
        raise ValueError(f"'{key}' must be a table: [{key}]")
    return value
