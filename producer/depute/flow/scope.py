"""Where in a workflow a call is made, from which it gets a key that a resume arrives at again.

A key is the call's branch, a digest of what it asks, and how often that branch has asked the same before.
No part of that depends on which of several branches is ahead.
"""

import hashlib
import json
from collections import Counter
from contextvars import ContextVar
from dataclasses import dataclass, field

_UNCACHED = "uncached:"


@dataclass
class Scope:
    #: Every key made here or in a branch of this one starts with it.
    path: str = ""
    phase: str | None = None
    _asked: Counter[str] = field(default_factory=Counter)

    def key(self, *content: object) -> str:
        digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]
        self._asked[digest] += 1
        return f"{self.path}{digest}.{self._asked[digest]}:"

    def uncached_key(self, life: int, *content: object) -> str:
        """One that no other life of the run arrives at."""
        return self.key(*content, life) + _UNCACHED

    def branch(self, key: str, number: int) -> "Scope":
        return Scope(f"{key}{number}/", self.phase)


def is_cached(key: str) -> bool:
    return not key.endswith(_UNCACHED)


def in_other_branch(key: str, parent: str, number: int) -> bool:
    """Whether `key` was made in a branch of the call `parent`, but not in the one with this number."""
    return key != parent and key.startswith(parent) and not key.startswith(f"{parent}{number}/")


SCOPE: ContextVar[Scope] = ContextVar("scope")
