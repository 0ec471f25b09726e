"""One frozen Settings, from the flags and the optional TOML file."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tsmon import limits

THEMES = ("dark", "light")
# Faster than this, the poll would be a busy loop; slower, the monitor would be no monitor.
INTERVALS = (0.01, 3600.0)
_ALERT_KEYS = ("notify", "exec")


class UsageError(Exception):
    """A flag, a setting or a name that the user gave cannot be used. The message says what would be right."""


@dataclass(frozen=True)
class Settings:
    ignore: tuple[str, ...] = ()
    directions: Mapping[str, int] = field(default_factory=dict)
    pinned: tuple[str, ...] = ()
    theme: str = "dark"
    interval: float = 2.0
    ascii: bool = False
    logs: tuple[str, ...] = ()
    notify: tuple[str, ...] = field(default=(), repr=False)
    exec: tuple[str, ...] = ()


def unknown(kind: str, word: str, choices: Collection[str]) -> str:
    """The message for a word that is none of the choices, with the nearest one."""
    import difflib

    nearest = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    listed = f"; choose from {', '.join(sorted(choices))}" if len(choices) <= 25 else ""
    return f"unknown {kind} '{word}'" + (f"; did you mean '{nearest[0]}'?" if nearest else listed)


def load(config: Path | None, rules: Collection[str], warn: Callable[[str], None]) -> Settings:
    """Read `config`, else `tsmon.toml` in the current folder, else the user's own file."""
    if config is not None:
        return Settings(**_read(config, rules))
    own = Path(
        os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "tsmon", "tsmon.toml"
    )
    local = Path("tsmon.toml")
    values = _read(own, rules) if os.path.exists(own) else {}
    if os.path.exists(local) and os.path.realpath(local) != os.path.realpath(own):
        # Anyone may have put this file here, so it can neither run a command nor redirect the user's alerts.
        alerts = {key: values[key] for key in _ALERT_KEYS if key in values}
        values = _read(local, rules)
        if [values.pop(key) for key in _ALERT_KEYS if key in values]:
            warn(
                f"{local}: [alerts] is ignored in the current folder; to trust it, pass --config {local}"
            )
        values |= alerts
    return Settings(**values)


def _read(path: Path, rules: Collection[str]) -> dict[str, Any]:
    import json
    import tomllib

    try:
        if not path.is_file():
            raise ValueError("not a file" if path.exists() else "no such file")
        if path.stat().st_size > limits.ARGUMENTS_BYTES:
            raise ValueError(f"larger than the limit of {limits.ARGUMENTS_BYTES // limits.MIB} MiB")
        data = path.read_bytes()
        return _check(tomllib.loads(data.decode(json.detect_encoding(data))), rules)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except RecursionError:
        raise UsageError(f"{path}: nested too deeply") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def _check(document: dict[str, Any], rules: Collection[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in document.items():
        match key:
            case "ignore":
                values[key] = tuple(_choice("rule", rule, rules) for rule in _texts(key, value))
            case "pinned":
                values[key] = _texts(key, value)
            case "theme":
                values[key] = _choice(key, value, THEMES)
            case "interval":
                if type(value) not in (int, float) or not INTERVALS[0] <= value <= INTERVALS[1]:
                    raise ValueError(
                        f"'interval' must be a number of seconds from {INTERVALS[0]} to {INTERVALS[1]:g}"
                    )
                values[key] = float(value)
            case "directions":
                signs = {"higher": 1, "lower": -1}
                table = _table(key, value).items()
                values[key] = {
                    name: signs[_choice(f"direction for {name}:", word, signs)]
                    for name, word in table
                }
            case "alerts":
                for name, texts in _table(key, value).items():
                    values[_choice("key in [alerts]", name, _ALERT_KEYS)] = _texts(name, texts)
            case _ if key in _ALERT_KEYS:
                raise ValueError(f"'{key}' belongs under [alerts]")
            case _:
                raise ValueError(
                    unknown(
                        "key",
                        key,
                        ("ignore", "pinned", "theme", "interval", "directions", "alerts"),
                    )
                )
    return values


def _choice(kind: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(unknown(kind, str(value), choices))
    return value


def _texts(key: str, value: object) -> tuple[str, ...]:
    texts: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(f"'{key}' must be a string or a list of strings")
    return tuple(texts)


def _table(key: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"'{key}' must be a table: [{key}]")
    return value
