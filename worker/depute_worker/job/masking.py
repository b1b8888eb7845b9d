"""Keeping a job's secrets out of everything that is stored or shown."""

import os
import re
from collections.abc import Mapping

from depute.formats.text import shortened
from depute.outcome import Failure

_SECRET_NAME = re.compile(
    r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|COOKIE|(^|_)(AUTH|AUTHORIZATION|PASS|PAT)(_|$)", re.I
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^\s@]+)@")
#: A shorter value would turn up in ordinary text.
MIN_SECRET_LENGTH = 8
MESSAGE_LENGTH = 2000


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)


class Mask:
    def __init__(self, *environments: Mapping[str, str]) -> None:
        variables = [variable for env in environments for variable in env.items()]
        named = {v: name for name, v in variables if _SECRET_NAME.search(name) and not _is_path(v)}
        in_urls = {password: name for name, v in variables for password in _URL_PASSWORD.findall(v)}
        found = [pair for pair in (named | in_urls).items() if len(pair[0]) >= MIN_SECRET_LENGTH]
        # Longest first, in case one secret holds another.
        self._secrets = sorted(found, key=lambda pair: -len(pair[0]))

    def __call__(self, text: str) -> str:
        for secret, name in self._secrets:
            text = text.replace(secret, f"[{name}]")
        return text

    def failure(self, failure: Failure) -> Failure:
        return failure.model_copy(update={"message": shortened(self(failure.message), MESSAGE_LENGTH)})

    def finds_any(self, data: bytes) -> bool:
        return any(secret.encode(errors="replace") in data for secret, _ in self._secrets)
