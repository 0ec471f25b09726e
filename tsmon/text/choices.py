"""Words the message for a word that the user has mistyped."""

from collections.abc import Collection

_MOST_LISTED = 25


def unknown(kind: str, word: str, choices: Collection[str]) -> str:
    """Return the message for a word that is none of the choices, with the nearest one."""
    return f"unknown {kind} '{word}'{suggestion(word, choices)}"


def suggestion(word: str, choices: Collection[str]) -> str:
    """Return the end of such a message: the nearest choice, or else a short list of all."""
    import difflib  # Deferred: only a mistake needs it.

    if nearest := difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5):
        return f"; did you mean '{nearest[0]}'?"
    if len(choices) <= _MOST_LISTED:
        return f"; choose from {', '.join(sorted(choices))}"
    return ""
