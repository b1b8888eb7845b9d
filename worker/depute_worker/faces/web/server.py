"""Listening, and stopping."""

import asyncio
import socket
from contextlib import ExitStack, suppress
from ipaddress import ip_address

import uvicorn

from depute.client import Client
from depute.errors import BadInput
from depute_worker.faces.web.app import create_app
from depute_worker.faces.web.credentials import Credentials
from depute_worker.faces.web.guard import is_loopback

#: What a request in flight gets to finish once the server is told to stop.
GRACE_SECONDS = 0.3


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise BadInput(
            f"Cannot listen on {host}, port {port}: {cause.partition(' (')[0]}."
            " Choose another --port or --host."
        ) from None
    # asyncio leaves Nagle's delay on for a socket that it did not make: 40 ms for each reply.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


class Server(uvicorn.Server):
    """It listens from the start, so a link can be followed as soon as it is printed."""

    def __init__(self, host: str, port: int) -> None:
        client = Client(source="http")
        self._credentials = Credentials(client.home)
        self._listener = _listen(host, port)
        address, self._port = self._listener.getsockname()[:2]
        self.exposed = not is_loopback(address)
        self._link_host = "localhost" if ip_address(address).is_unspecified else address
        self._presence = ExitStack()
        self._presence.enter_context(self._credentials.serving_at(self._link_host, self._port))
        app = create_app(client, self._credentials, host.lower() if self.exposed else None)
        # With proxy headers, a request could name its own peer address.
        options = uvicorn.Config(
            app, proxy_headers=False, server_header=False, access_log=False, log_level="warning", ws="none"
        )
        super().__init__(options)

    def sign_in_link(self) -> str:
        return self._credentials.sign_in_link(self._link_host, self._port)

    def serve_until_stopped(self) -> None:
        with suppress(KeyboardInterrupt):
            self.run([self._listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Streams and waits last as long as their jobs, and uvicorn would wait for them."""

        def hang_up() -> None:
            for connection in list(self.server_state.connections):
                connection.transport.abort()

        asyncio.get_running_loop().call_later(GRACE_SECONDS, hang_up)
        self._presence.close()
        await super().shutdown(sockets)
