"""What every request passes first. The API runs commands, and any web page can send requests to loopback."""

import re
import time
from dataclasses import dataclass, field
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from depute.errors import Forbidden
from depute.operations.stack import only_watching
from depute.request import MAX_TASK_BYTES
from depute_worker.faces.web.credentials import Credentials
from depute_worker.faces.web.errors import Unauthorized, error_response
from depute_worker.faces.web.rendering import renderer

#: Room for the longest task with its escapes, and a schema.
MAX_BODY_BYTES = 2 * MAX_TASK_BYTES
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    # With no policy allowed, the browser itself refuses every way of turning text into markup.
    " require-trusted-types-for 'script'; trusted-types 'none'"
)
RESPONSE_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")


def is_loopback(address: str) -> bool:
    try:
        return ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


@dataclass
class Guard:
    app: ASGIApp
    credentials: Credentials
    #: The name or address that the user chose to listen on, if it is not loopback.
    exposed_as: str | None
    #: When somebody last loaded a page, or asked for more than a look.
    _last_used: float = field(default_factory=time.time)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        for_api = f"{scope['path']}/".startswith(("/api/", "/metrics/"))
        refusal = self._refusal(scope, for_api)
        size = 0

        async def receive_within_limit() -> Message:
            """A chunked body declares no length."""
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_BODY_BYTES:
                raise HTTPException(413)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-store" if for_api else "no-cache"}
                MutableHeaders(scope=message).update(RESPONSE_HEADERS | caching)
            await send(message)

        app = error_response(refusal) if refusal else self.app
        only_looks = for_api and (scope["method"] == "GET" or scope["path"] == renderer.PATH)
        if not (refusal or only_looks):
            self._last_used = time.time()
        # A page that was left open keeps asking, which must not undo `depute down`.
        with only_watching(since=self._last_used):
            return await app(scope, receive_within_limit, send_with_headers)

    def _refusal(self, scope: Scope, for_api: bool) -> Exception | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not (self.exposed_as or is_loopback((scope.get("client") or [""])[0])):
            return Forbidden("This server answers only its own machine. Start it with --host to change that.")
        if not self._is_own(host, scope):
            return Forbidden("The Host header names another server. Use localhost or the server's address.")
        if _from_another_site(headers, host, link_allowed=not for_api and scope["method"] == "GET"):
            return Forbidden("Pages of other sites may not use this server. Call it from a program instead.")
        if for_api and not self.credentials.accepts(headers.get("authorization", "")):
            return Unauthorized("Send `Authorization: Bearer TOKEN`, with the token from `depute token`.")
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return HTTPException(413)
        return None

    def _is_own(self, host: str, scope: Scope) -> bool:
        """Any other name may be a site that has pointed its DNS here. Any port will do: ports get mapped."""
        arrived_at = (scope.get("server") or [None])[0]
        parts = _HOST.fullmatch(host)
        return parts is not None and (parts[1] or parts[2]) in (*LOOPBACK_NAMES, self.exposed_as, arrived_at)


def _from_another_site(headers: Headers, host: str, *, link_allowed: bool) -> bool:
    if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
        return True
    if link_allowed and headers.get("sec-fetch-dest") == "document":
        return False
    # To a browser, another port of localhost is the "same-site".
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
