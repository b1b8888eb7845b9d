"""Keeping a job's secrets out of everything that is stored or shown.

The lease passes each change to the record, and each event, through `Mask.screen`. So no step has to remember
to mask, and verdicts are made on what the agent really said.
"""

import base64
import copy
import json
import os
import re
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote

from pydantic import BaseModel

from depute.causes import Coded, with_cause
from depute.store.transitions import Transition
from depute_worker.workspace.env_files import variables_in_files

T = TypeVar("T")

_SECRET_NAME = re.compile(
    r"KEYS?(?![A-Z])|TOKEN(?!IZER)|SECRET|PASSW|CREDENTIAL|COOKIE|(^|_)(AUTH|AUTHORIZATION|PASS|PAT)(_|$)",
    re.I,
)
_HARMLESS_NAME = re.compile(r"(SORT|PARTITION|PRIMARY|CACHE|PUBLIC)_KEY|MAX_\w*TOKENS", re.I)
#: An `.env` file also has settings such as `AUTH_URL`, so only the end of a name counts there.
_SECRET_NAME_IN_FILE = re.compile(r"(KEYS?|KEY_BASE|TOKEN|SECRET|PASSW(OR)?D|CREDENTIALS?|_PASS|_PAT)$", re.I)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^\s@]+)@")
_WORD = re.compile(r"[A-Z]?[a-z]{1,14}")
#: What local services are set up with, and texts are full of.
_STOCK_PASSWORDS = frozenset(
    {"password", "postgres", "changeme", "development", "localhost", "placeholder", "undefined", "disabled"}
)
#: A shorter value would turn up in ordinary text.
MIN_SECRET_LENGTH = 8
#: Wherever depute cuts a text it leaves one of these. So much of a secret beside it is taken for the secret.
CUT_MARKS, MIN_CUT_LENGTH = ("…", "[...]"), 4
#: Fields that depute itself goes by. None holds an agent's text.
_STRUCTURAL = frozenset(
    {
        "id",
        "job",
        "target",
        "chain",
        "checkout",
        "conversation_id",
        "machine",
        "queue",
        "base",
        "without",
        "repository",
    }
)


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)


def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def _secrets(name: str, value: str, *, in_file: bool) -> Iterator[str]:
    if _is_secret(name) and (not in_file or _SECRET_NAME_IN_FILE.search(name)) and not _is_path(value):
        yield value
        # A key file is printed line by line. Its first and last lines say only what it is.
        yield from (line.strip() for line in value.splitlines() if not line.startswith("-----"))
    for password in _URL_PASSWORD.findall(value):
        yield from (password, unquote(password))


def _public_words(variables: list[tuple[str, str]]) -> set[str]:
    """Words that the environment shows openly, as a user's or a database's name."""
    shown = (_URL_PASSWORD.sub(_without_password, value) for name, value in variables if not _is_secret(name))
    return {word for value in shown for word in re.findall(r"\w+", value) if _WORD.fullmatch(word)}


def _without_password(found: re.Match[str]) -> str:
    return found[0][: found.start(1) - found.start()] + "@"


def _spellings(secret: str) -> Iterator[str]:
    """As it is, and as it looks in a URL, in JSON, and in base64 at any offset."""
    data = secret.encode(errors="replace")
    yield from (secret, " ".join(secret.split()), quote(data, safe=""), quote(data), quote_plus(data))
    yield from (json.dumps(secret, ensure_ascii=escaped)[1:-1] for escaped in (True, False))
    for offset in range(3):
        yield base64.b64encode(data[offset : offset + (len(data) - offset) // 3 * 3]).decode()


class Mask:
    def __init__(self, *environments: Mapping[str, str], project: str | None = None) -> None:
        """The secrets in the `.env` files of the `project` folder count too."""
        #: What to put in the place of each spelling of a secret, and of each word that stands as one.
        spellings: dict[str, str] = {}
        self._words: dict[str, str] = {}
        self._values: dict[str, str] = {}
        variables = [variable for env in environments for variable in env.items()]
        from_files = variables_in_files(Path(project)) if project else []
        for number, (name, value) in enumerate(variables + from_files):
            in_file = number >= len(variables)
            for secret in _secrets(name, value, in_file=in_file):
                if len(secret) < MIN_SECRET_LENGTH:
                    continue
                if secret.lower() in _STOCK_PASSWORDS or (
                    _WORD.fullmatch(secret) and (in_file or secret in _public_words(variables))
                ):
                    # It is also an ordinary word, so it is masked only where it stands as a password.
                    self._words |= {f":{secret}@": f":[{name}]@", f"{name}={secret}": f"{name}=[{name}]"}
                else:
                    self._values.setdefault(f"[{name}]", secret)
                    spellings |= dict.fromkeys(_spellings(secret), f"[{name}]")
        # Longest first, in case one secret holds another.
        ordered = sorted(spellings, key=len, reverse=True)
        self._spellings = {text: spellings[text] for text in ordered if len(text) >= MIN_SECRET_LENGTH}

    def __bool__(self) -> bool:
        return bool(self._spellings or self._words)

    def __call__(self, text: str) -> str:
        for secret, shown in (*self._spellings.items(), *self._words.items()):
            text = text.replace(secret, shown)
        for mark in [mark for mark in CUT_MARKS if mark in text]:
            for secret, shown in self._spellings.items():
                text = _without_cut_parts(text, secret, shown, mark)
        return text

    def screen(self, value: T) -> T:
        """A record, an event or plain JSON with all its text masked: the same object, if none had to be."""
        if not self:
            return value
        screened: T = self._walk(value)
        return value if screened == value else screened

    def _walk(self, value: Any) -> Any:
        match value:
            case Coded():
                return with_cause(self(value), self._walk(value.cause))
            case str() if not isinstance(value, Enum):
                return self(value)
            case list() | tuple():
                return type(value)(map(self._walk, value))
            case dict():
                return {self._walk(key): self._walk(item) for key, item in value.items()}
            case BaseModel() | Transition():
                twin = copy.copy(value)
                vars(twin).update({k: self._walk(v) for k, v in vars(value).items() if k not in _STRUCTURAL})
                return twin
        return value

    def reveal(self, text: str) -> str:
        """For a masked path, by which a file must be found again."""
        for shown, secret in self._values.items():
            text = text.replace(shown, secret)
        return text

    def names_in(self, data: bytes) -> set[str]:
        """The variables whose secrets the data holds. A stock password is no secret."""
        spellings = self._spellings.items()
        return {shown.strip("[]") for secret, shown in spellings if secret.encode(errors="replace") in data}

    def finds_any(self, data: bytes) -> bool:
        return any(secret.encode(errors="replace") in data for secret in (*self._spellings, *self._words))


def _without_cut_parts(text: str, secret: str, shown: str, mark: str) -> str:
    if secret[:MIN_CUT_LENGTH] in text or secret[-MIN_CUT_LENGTH:] in text:
        for length in range(len(secret) - 1, MIN_CUT_LENGTH - 1, -1):
            start, end = secret[:length], secret[-length:]
            if _is_telling(start):
                text = text.replace(start + mark, shown + mark)
            if _is_telling(end):
                text = text.replace(mark + end, mark + shown)
    return text


def _is_telling(part: str) -> bool:
    return len(part) >= MIN_SECRET_LENGTH or not _WORD.fullmatch(part)
