"""What a Redis server says of itself."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from redis import ResponseError

from depute.store.link import Link

_DURABLE = {"appendonly": "yes", "appendfsync": "always"}


@dataclass(frozen=True)
class ServerFacts:
    """Each is `None` if the server will not say. Hosted ones forbid CONFIG, and a user may lack INFO."""

    version: str | None
    #: Whether it syncs every write.
    durable: bool | None
    #: Its `maxmemory-policy`.
    eviction: str | None


def describe_server(link: Link) -> ServerFacts:
    def ask(redis: Any) -> dict[str, object]:
        said: dict[str, object] = {}
        with suppress(ResponseError):
            said |= redis.info()
        with suppress(ResponseError):
            said |= redis.config_get("append*") | redis.config_get("maxmemory-policy")
        return said

    said = {name: str(value) for name, value in link.send(ask).items()}
    return ServerFacts(
        version=said.get("valkey_version") or said.get("redis_version"),
        durable=_DURABLE.items() <= said.items() if "appendonly" in said else None,
        eviction=said.get("maxmemory_policy") or said.get("maxmemory-policy"),
    )
