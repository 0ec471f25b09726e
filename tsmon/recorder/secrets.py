"""Masks passwords, tokens and keys in text that tsmon records, shows or sends.

A secret is known by the name in front of it, or by its own shape. Every search is either bounded
or never returns to text that it has passed, so the time is linear in the length of the text.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

MASK = "***"

# So many characters of a name, and of its value, are enough to judge them.
_JUDGED_CHARS = 100
# The text of a 4096-bit key, with a prefix on each line.
_PRIVATE_KEY_CHARS = 8192

# The last word of a name and what leads from it to the value. It is sought in lower-case text.
_NAME_END = r"""(?x)
    (?P<word> token(?:(?<=api_token)s|(?<=access_token)s)? | keys? | secrets? | credentials? | creds
      | pass(?:words?|wd|phrase|code)? | pwd? | pat | auth(?:orization)? | bearer | cookies? | jwt
      | sig(?:nature)? | session(?:_?id)? | login | webhook(?:_url)? | sas | code(?<=[?&]code) )
    (?: [_-]?\d{1,2} | [_-](?:value|str|string|base|b64|base64|prod|dev|test|read|write)
      | (?P<suffix> _(?!accuracy|ids|file|path|dir|name|type)
          (?![a-z_]{0,20}(?:key|token|secret|pass|cred|cookie)) [a-z_]{1,20} ) )?
    (?P<link> (?:\\?["'`]|&quot;)?\]?
      (?: (?::[ ]?(?:str|optional\[str\]|str[ ]\|[ ]none))? [ \t]{0,40} (?:=>|:=|==|=|:|%3d|->)
          (?: [ ]?[|>]?-?\r?\n(?=[ \t]) )?
        | ,?\s{1,20}["']?value["']?: | [ ]\\\r?\n
        | (?<=["']), | >(?!\s) | \((?=["']) | [ ]{1,80}(?:\.{3,80}|[|?])
        | (?:[ ](?:is|was|provided|given|used|set|to|invalid|expired)){0,2}:?(?=[ \t]) )
      [ \t]{0,80} )
"""
_NAME_START = r"[\w.-]*"
_WORDS_OF_NAME = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+"
_VALUE = r"""(?x)
    (?:SecretStr\(|[bfru](?=["']))?
    (?: (?P<quote>\"\"\"|'''|\\?["'`]) (?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\r\n]))*)
      | \w{0,20}[(\[{] (?P<listed>(?=[ ]?["'])[^\r\n)\]}]*)
      | (?P<bare>(?:(?!%s)[^\r\n])+) )
"""
# Where a value without quotes ends.
_END_OF_WORD = r"""\s|</|["'](?!\w)|[,;](?:\s|$|[\w.-]{1,40}=)|[)\]}]{1,9}(?:[\s,.]|$)"""
_END_OF_PARAMETER = r"""[\s&"'<>)]"""
_END_OF_PHRASE = r"""["'](?!\w)|,[ ]|[ ][ │|]"""
_PHRASES = ("cookie", "passphrase", "password")

# Alone, these words name many harmless things, such as a dict's key or a function's signature.
_VAGUE_WORDS = ("key", "keys", "pat", "pw", "sig", "signature", "session", "login", "bearer", "sas")
_SECRET_KINDS_OF_KEY = (
    r"(?:api|access|secret|private|account|auth|app|application|client|consumer|license|master|ssh"
    r"|sign|signing|encryption|storage|subscription|service|hub|hf|wandb|openai|comet|aws)$"
)
_KINDS_OF_MODEL_TOKEN = (
    r"pad|padding|[be]o[stiv]|unk|sep|cls|mask|start|end|stop|next|last|first|special|image|video"
    r"|audio|prefix|suffix|input|output|label|target|per|max|min|num"
)
# What stands in for a secret: nothing, a placeholder, or the code that fetches it.
_NO_SECRET = r"""(?x)
    \W{0,3} | \*+
    | (?: None | [Tt]rue | [Ff]alse | null | not | required | missing | str | token | key | password
        | (?:hf|hub|api|auth|access)_(?:token|key) | [A-Z_]+_(?:TOKEN|KEY) ) (?:[)`].*|\.)?
    | <[\w|/ ]+> | \[[A-Z]+\] | \$[A-Z_]+ | \$?\{\w+\}? | --[a-z][\w=.-]*
    | (?:os|self|\w*args|cfg|config|settings|tokenizer|userdata|getpass|get_\w+)[.(\[].*
"""
_NUMBER = r"-?\d{1,7}(?:\.\d+)?(?:e[-+]?\d+)?\.?"
_RANDOM = (
    r"[A-Za-z0-9]{20}|(?=[A-Za-z0-9]{8})[A-Za-z]{0,20}\d{1,20}[A-Za-z]|(?:[a-z]{1,3}[A-Z]{1,3}){3}"
    r"|[0-9a-f]{4}-[0-9a-f]{12}"
)

# The tokens of well-known services. The mask covers all of a match.
_TOKEN_SHAPES = r"""(?x)
    hf_[A-Za-z0-9]{20,} | api_org_[A-Za-z0-9]{20,} | wandb_v1_[\w-]{20,} | local-[0-9a-f]{40,}
    | sk-(?:proj|ant|or|svcacct|admin)-[\w-]{8,} | sk-(?=[\w-]{0,40}?[A-Za-z0-9]{16})[\w-]{20,}
    | sk_(?:live|test)_\w{10,} | rk_(?:live|test)_\w{10,} | whsec_\w{20,}
    | gh[pousr]_[A-Za-z0-9]{16,} | github_pat_\w{20,} | gl(?:pat|ptt|rt|dt)-[\w.-]{16,}
    | xox[a-z]-[\w-]{10,} | xapp-\d-[\w-]{10,} | A[KS]IA[A-Z0-9]{16,} | AIza[\w-]{30,}
    | ya29\.[\w.-]{20,} | GOCSPX-[\w-]{20,} | SG\.[\w-]{16,40}\.[\w-]{16,} | pypi-Ag[\w-]{20,}
    | npm_[A-Za-z0-9]{30,} | dckr_pat_[\w-]{20,} | dapi[0-9a-f]{32,} | do[opr]_v1_[0-9a-f]{40,}
    | gsk_[A-Za-z0-9]{20,} | r8_[A-Za-z0-9]{30,} | nvapi-[\w-]{30,} | xai-[A-Za-z0-9]{30,}
    | pplx-[A-Za-z0-9]{30,} | rpa_[A-Za-z0-9]{30,} | KGAT_\w{20,} | lsv2_\w{30,} | hvs\.[\w-]{20,}
    | tskey-[\w-]{20,} | eyJ[\w-]{10,300}\.[\w.-]+ | eyJhcGlfYWRkcmVzcy[\w+/=]+
"""
# Secrets that are known by their place in an address or a command. The mask covers the group.
_PLACES = (
    r"""://( [^\s/:'"]{0,100} : (?!\d{1,5}/) [^\s'"]{0,300} | [^\s/'"?]{1,300} )@""",
    r"""://[\w.%-]{0,100}:(?!\d)([^\s/@'":\]]{1,300})\Z""",  # The text ends before the `@`.
    r"""://(?: hooks\.(?:slack|zapier)\.com/\w{1,20}/ | [\w.]{0,9}discord(?:app)?\.com/api/webhooks/
        | [\w.-]{1,60}\.office\.com/webhook\w{0,9}/ | api\.telegram\.org/bot | hc-ping\.com/
        | open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/ ) ([^\s'"]+)""",
    r"""://(?:(?<=slack://)|(?<=discord://)|(?<=tgram://)|(?<=msteams://)) ([^\s'"]+)""",
    r"""-u(?:(?<=\s-u)|(?<=['"]-u)|ser)['",=\s]{1,5} [\w.@-]{1,100}:(?!\d{1,6}\s)([^\s'"]+)""",
    r"""sshpass['",\s]{1,5}-p['",\s]{0,5} ([^\s'"]+)""",
    r"""login['",\s][^\r\n]{0,100}?(?<![\w-])(?:-p|--relogin)['",\s]{1,5} (?!-)([^\s'"]+)""",
    r"""mysql[^\r\n]{0,100}?[ ]-p ([^\s'"]+)""",
)
_PRIVATE_KEY_EDGE = r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY_LINE = r"[A-Za-z0-9+/=]{40,}|[A-Za-z0-9+/=]{1,39}(?=\s{0,9}\Z)"
# A terminal, or rich inside its box, has broken a word, and this is the rest of it.
_LINE_BREAK = r"\n(?:│ {1,40})?(?=([\w+/=.-]{1,400})(?![\w+/=.:(-]))"
_MIXED = r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]{2}|[A-Z][a-z]?[A-Z][a-z]|[a-z][A-Z][a-z]{1,2}[A-Z]"
_NARROWEST_TERMINAL = 40

_compiled = cache(re.compile)


def mask_secrets(text: str) -> str:
    """Return the text with `***` in place of each secret.

    Mask a text before you shorten it, since a cut can part a secret from its name.
    """
    pieces: list[str] = []
    done = 0
    for start, end in sorted([*_find_secrets(text), *_find_wrapped_secrets(text)]):
        if start > done or not pieces:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _find_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each secret starts and ends, in no order. They may overlap."""
    yield from _find_named_values(text)
    yield from _find_private_keys(text)
    for token in _compiled(_TOKEN_SHAPES).finditer(text):
        before = text[max(0, token.start() - 3) : token.start()]
        is_after_escape = "%" in before[:1] or "\\" in before[-2:]
        if is_after_escape or not before[-1:].isalnum():
            yield token.span()
    for pattern in _PLACES:
        for found in _compiled(pattern, re.VERBOSE).finditer(text):
            yield found.span(1)


def _find_named_values(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each value that its name shows to be a secret, as in `token="..."`."""
    lowered = text.encode("ascii", "replace").lower().decode()  # Each character keeps its place.
    position = 0
    while name_end := _compiled(_NAME_END).search(lowered, position):
        name, position = _Name(text, name_end), name_end.end()
        pattern = _compiled(_VALUE % name.end_of_value)
        opening = pattern.match(text, position, position + _JUDGED_CHARS)
        if opening and name.hides(opening[opening.lastgroup or 0]):
            value = pattern.match(text, position) or opening
            position = value.end()
            yield value.span(value.lastgroup or 0)


class _Name:
    """A name that may be a secret's, with the way in which it is given a value."""

    def __init__(self, text: str, name_end: re.Match[str]) -> None:
        """Read back from a word that may name a secret, to find the whole name around it."""
        end = name_end.end("word")
        backwards = text[max(0, end - _JUDGED_CHARS) : end][::-1]
        self._text = _compiled(_NAME_START).findall(backwards)[0][::-1]
        self._before = backwards[len(self._text) :][:2][::-1]
        self._word, self._link = name_end["word"], name_end["link"]
        self._has_suffix = bool(name_end["suffix"])
        words = _compiled(_WORDS_OF_NAME).findall(self._text[: -len(self._word)])
        self._qualifier = words[-1].lower() if words else ""

    @property
    def end_of_value(self) -> str:
        """The pattern at which its value ends, if that has no quotes."""
        if self._is_in_address:
            return _END_OF_PARAMETER
        is_phrase = self._word in _PHRASES and ":" in self._link
        return _END_OF_PHRASE if is_phrase or self._word == "authorization" else _END_OF_WORD

    def hides(self, value: str) -> bool:
        """Return whether a value under this name is a secret."""
        if _compiled(_NO_SECRET).fullmatch(value) or self._is_inside_another_word:
            return False
        may_be_number = self._word in ("token", "code") or not self._says_secret
        if may_be_number and _compiled(_NUMBER).fullmatch(value):
            return False
        if self._word == "pwd" and value.startswith("/"):  # The shell's current folder.
            return False
        if self._says_secret and (self._is_assigned or _compiled(_MIXED).search(value)):
            return True
        return bool(_compiled(_RANDOM).search(value))

    @property
    def _is_in_address(self) -> bool:
        return self._before.endswith(("?", "&"))

    @property
    def _is_inside_another_word(self) -> bool:
        """Whether the word only happens to end another, as in `compat` or `bypass`."""
        is_short = self._word in ("pat", "pw", "pass", "sig", "sas")
        return is_short and self._text[: -len(self._word)][-1:].isalpha() and self._text.islower()

    @property
    def _says_secret(self) -> bool:
        """Whether the name leaves no doubt, so that even a plain word under it is masked."""
        if self._has_suffix:
            return False
        if self._word == "token":
            return not _compiled(_KINDS_OF_MODEL_TOKEN).fullmatch(self._qualifier)
        if self._word == "pass":
            return self._qualifier not in ("forward", "backward", "first", "second", "per")
        if self._word not in _VAGUE_WORDS or self._is_in_address:
            return True
        is_variable_or_flag = self._text.isupper() or self._text == "--key"
        is_secret_kind = _compiled(_SECRET_KINDS_OF_KEY).search(self._qualifier)
        return is_variable_or_flag or self._word == "bearer" or bool(is_secret_kind)

    @property
    def _is_assigned(self) -> bool:
        """Whether the name is given a value, as opposed to being a word of a sentence or a list."""
        link, is_one_word = self._link, self._text.lower() == self._word
        if self._text.startswith("--"):
            return True
        if "\n" in link or "==" in link:
            return False
        if ":" in link and is_one_word and self._word in ("token", "pass"):
            is_in_sentence = self._before[:1].isalpha() and self._before.endswith(" ")
            return not is_in_sentence
        is_pair_or_table_row = any(sign in link for sign in (",", "  ", "\t", "..", "|", "?"))
        return any(sign in link for sign in "=:>(%") or (is_pair_or_table_row and not is_one_word)


def _find_private_keys(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each PEM private key, or of its lines if one of its edges is cut off."""
    edges = list(_compiled(_PRIVATE_KEY_EDGE).finditer(text))
    for before, after in zip([None, *edges], [*edges, None]):
        start, end = before.end() if before else 0, after.start() if after else len(text)
        has_begun, ends = before and before[1] == "BEGIN", after and after[1] == "END"
        if has_begun and ends and end - start < _PRIVATE_KEY_CHARS:
            yield start, end
            continue
        lines = _compiled(_PRIVATE_KEY_LINE)
        if has_begun:
            found = lines.finditer(text, start, min(end, start + _PRIVATE_KEY_CHARS))
            yield from (line.span() for line in found if _compiled(_MIXED).search(line[0]))
        if ends:
            found = lines.finditer(text, max(start, end - _PRIVATE_KEY_CHARS), end)
            yield from (line.span() for line in found)


def _find_wrapped_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each secret that shows once the lines that were wrapped are joined."""
    breaks = list(_find_breaks_in_words(text))
    if not breaks:
        return
    starts, ends = [0, *(end for _, end in breaks)], [*(start for start, _ in breaks), len(text)]
    lines = [text[start:end] for start, end in zip(starts, ends)]
    joints = [0, *accumulate(map(len, lines))]
    for start, end in _find_secrets("".join(lines)):
        first, last = bisect_right(joints, start) - 1, bisect_left(joints, end) - 1
        yield starts[first] + start - joints[first], starts[last] + end - joints[last]


def _find_breaks_in_words(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each line break after a full line that a random word goes on after."""
    for found in _compiled(_LINE_BREAK).finditer(text):
        line_end = text[max(0, found.start() - _NARROWEST_TERMINAL) : found.start()]
        is_full = len(line_end) == _NARROWEST_TERMINAL and "\n" not in line_end
        if is_full and _compiled(_MIXED).search(found[1]):
            border = len(line_end) - len(line_end.rstrip("\r │"))
            yield found.start() - border, found.end()
