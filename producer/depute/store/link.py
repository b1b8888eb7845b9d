"""The connection to Redis, and the one place where its errors become ours."""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.resources import files
from typing import Any, TypeVar
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.client import PubSub
from redis.exceptions import NoPermissionError, NoScriptError
from redis.retry import Retry

from depute.errors import BadInput, DeputeError, Unreachable
from depute.store.encoding import encode_bytes
from depute.store.keys import FORMAT_VERSION, Key

T = TypeVar("T")

CONNECT_SECONDS = 2
#: Longer than any blocking read, and than the largest batch takes.
REPLY_SECONDS = 30
RETRY_PAUSE_SECONDS = 0.02
# redis-py's own defaults are a 5 s limit on every reply and silent retries.
CONNECTION_OPTIONS: dict[str, Any] = {
    "socket_connect_timeout": CONNECT_SECONDS,
    "socket_timeout": REPLY_SECONDS,
    "protocol": 2,
    "driver_info": None,
    "max_connections": 10_000,
}

_OUTAGE: ContextVar[tuple[float, Callable[[], None]]] = ContextVar("outage", default=(0, lambda: None))
#: The refusals that pass: a long script, no memory, no disk, a failover.
_PASSING = re.compile("BUSY|OOM|maxmemory|MISCONF|READONLY|read only")

_OUTSIDE_ADVICE = "Check that it runs, has disk space, and that DEPUTE_REDIS_URL is right."

_GARBAGE_KILOBYTES = 1024
_SCRIPT_FILES = ("queue", "files", "submit", "jobs", "search", "slot", "archive")
_SCRIPT = "\n".join(
    [
        "local K = {" + ", ".join(f"{key.name} = '{key}'" for key in Key) + "}",
        f"local FORMAT_VERSION, op = {FORMAT_VERSION}, {{}}",
        *(files(__package__).joinpath("lua", f"{name}.lua").read_text() for name in _SCRIPT_FILES),
        # Left alone, Lua takes thousands of calls to collect what one large call has left.
        f"if collectgarbage('count') > {_GARBAGE_KILOBYTES} then collectgarbage() end",
        "local stored = call('GET', K.FORMAT)",
        "if stored and tonumber(stored) > FORMAT_VERSION then",
        "  return redis.error_reply('FORMAT ' .. stored)",
        "end",
        "if NEWS[ARGV[1]] then call('PUBLISH', K.NEWS, NEWS[ARGV[1]]) end",
        "return op[ARGV[1]](cjson.decode(ARGV[2]))",
    ]
)
_SCRIPT_SHA = hashlib.sha1(_SCRIPT.encode()).hexdigest()


def without_password(url: str) -> str:
    """Only the scheme and the place: a password may also hide in the query, or hold a stray slash."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}" if rest else "the URL"


def subscribed(server: redis.Redis, channel: str) -> PubSub:
    """Returns once the server has confirmed it."""
    line = server.pubsub()
    line.subscribe(channel)
    line.get_message(timeout=REPLY_SECONDS)
    return line


class Link:
    def __init__(
        self, url: str, try_again: Callable[[float, Exception], bool], advice: Callable[[], str] | None = None
    ) -> None:
        """`try_again` is asked, with the seconds since the first failure.

        The local stack has `advice` on why its own server cannot be used. Any other is an outside server.
        """
        self.url = url
        self._try_again = try_again
        self._advice = advice
        #: Whether an outside server has been reached.
        self.answered = False
        try:
            urlsplit(url).port  # noqa: B018  (Raises for a malformed port.)
            self._redis = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **CONNECTION_OPTIONS)
            pool = self._redis.connection_pool
            pool.connection_class(**pool.connection_kwargs)  # Raises for an unknown option in the query.
        except (ValueError, TypeError, redis.RedisError):
            raise BadInput(
                "DEPUTE_REDIS_URL is not a Redis URL. Write redis://:PASSWORD@HOST:PORT/0 (rediss:// for"
                " TLS), with any special characters in the password percent-encoded."
            ) from None

    @contextmanager
    def riding_out(self, seconds: float, before_retry: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Within this block, keep trying for at least that long, unless `before_retry` raises."""
        token = _OUTAGE.set((seconds, before_retry))
        try:
            yield
        finally:
            _OUTAGE.reset(token)

    def _greet(self) -> None:
        """A server that accepts and stays mute must not cost a whole `REPLY_SECONDS`.

        A script that is refused a channel has written already, so the right to publish is tried here.
        """
        options = CONNECTION_OPTIONS | {"socket_timeout": CONNECT_SECONDS}
        with redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 0), **options) as brief:
            brief.publish(Key.LINE + "greeting", "")

    def send(self, commands: Callable[[redis.Redis], T]) -> T:
        """Run commands that are safe to repeat."""
        failed_at = None
        while True:
            try:
                if not self.answered and not self._advice:
                    self._greet()
                    self.answered = True
                return commands(self._redis)
            except redis.RedisError as error:
                if str(error).startswith("FORMAT "):
                    raise DeputeError(
                        f"This Redis holds depute data of format {str(error).split()[1]}, and this release"
                        f" reads format {FORMAT_VERSION}. Upgrade depute."
                    ) from None
                if isinstance(error, NoPermissionError):
                    raise Unreachable(
                        f"Redis at {without_password(self.url)} refuses: {str(error).rstrip('.')}."
                        " Allow the user what depute needs: ACL SETUSER NAME ~depute:* &depute:* +@all",
                        code="redis_refuses",
                        url=without_password(self.url),
                        error=error,
                    ) from None
                if failed_at is None:
                    failed_at = time.monotonic()
                    logging.getLogger(__name__).info("Redis failed: %s", error)
                waited = time.monotonic() - failed_at
                outage_seconds, before_retry = _OUTAGE.get()
                before_retry()
                lasting = isinstance(error, redis.ResponseError) and not _PASSING.search(str(error))
                if lasting or (not self._try_again(waited, error) and waited >= outage_seconds):
                    raise Unreachable(
                        f"Redis at {without_password(self.url)} cannot be used: {str(error).rstrip('.')}."
                        f" {self._advice() if self._advice else _OUTSIDE_ADVICE}",
                        code="no_redis",
                        cause=error,
                    ) from None
                time.sleep(min(RETRY_PAUSE_SECONDS + waited / 10, 1))

    def run(self, operation: str, blob: bytes = b"", /, **arguments: object) -> Any:
        """Run one operation of the Lua scripts. Arguments that are `None` arrive as nil."""
        payload = encode_bytes({name: value for name, value in arguments.items() if value is not None})

        def evaluate(server: redis.Redis) -> Any:
            try:
                return server.evalsha(_SCRIPT_SHA, 0, operation, payload, blob)
            except NoScriptError:
                return server.eval(_SCRIPT, 0, operation, payload, blob)

        return self.send(evaluate)

    def close(self) -> None:
        self._redis.close()
