"""Decides who may ask, and how much they may send, before any route sees the request."""

import secrets
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import RefusedError, logger, problem_of
from app.settings import Settings, variable
from app.web.problems import problem_response

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
# Swagger UI starts from an inline script, and styles its elements inline.
_DOCS_POLICY = f"{_POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


def new_token() -> str:
    return secrets.token_urlsafe(24)


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host.lower() == "localhost" if address is None else address.is_loopback


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host.removeprefix("[").removesuffix("]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


class Guard:
    def __init__(self, app: ASGIApp, settings: Callable[[], Settings]) -> None:
        self._app = app
        self._settings = settings
        self._own_token: str | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        try:
            answer = self._admit(request) or self._app
            _check_origin(request)
            receive = _limited(request, receive, self._settings())
        except RefusedError as error:
            challenge = {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
            answer = problem_response(problem_of(error), challenge)
        await answer(scope, receive, _with_policy(scope, send))

    def _admit(self, request: Request) -> Response | None:
        """Raises unless the client may ask. A link with the token gets a response of its own."""
        local_host, local_port = request.scope.get("server") or ("", None)
        token = self._token_for(local_host)
        if token is None:
            _check_host(request.headers.get("host", ""), local_host)
            return None
        # A browser shares cookies among the ports of a host.
        cookie = f"tasksink_token_{local_port}"
        if request.method == "GET" and _same(request.query_params.get("token"), token):
            response = RedirectResponse(request.url.remove_query_params("token"), 303)
            response.set_cookie(cookie, token, httponly=True, secure=request.url.is_secure)
            return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if _same(bearer if scheme.lower() == "bearer" else request.cookies.get(cookie), token):
            return None
        cure = "Open the link that the server printed, or send Authorization: Bearer TOKEN."
        raise RefusedError(401, "The request", "it lacks this server's token", cure)

    def _token_for(self, local_host: str) -> str | None:
        if token := self._settings().token:
            return token
        if _address(local_host) is None or is_loopback(local_host):
            return None
        # Plain uvicorn does not tell an app where it listens, so this is the first sign of it.
        if self._own_token is None:
            self._own_token = new_token()
            logger.warning("Requests from the network need ?token=%s", self._own_token)
        return self._own_token


def _same(offered: str | None, token: str) -> bool:
    return offered is not None and secrets.compare_digest(offered.encode(), token.encode())


def _check_host(host: str, local_host: str) -> None:
    """A web page can point its own name at 127.0.0.1, but it cannot change the Host header."""
    name, _, port = host.rpartition(":")
    name = name if port.isdecimal() else host
    # Starlette's test client has no socket, and so no address.
    if not (is_loopback(name) or name == local_host == "testserver"):
        cure = f"Use localhost or 127.0.0.1, or set {variable('token')} to serve other names."
        raise RefusedError(400, f"Host {host!r}", "it is not a name of this server", cure)


def _check_origin(request: Request) -> None:
    origin = request.headers.get("origin")
    if origin is None or request.method in _SAFE_METHODS:
        return
    if origin.partition("://")[2].lower() != request.headers.get("host", "").lower():
        problem = "pages of another site may not change anything here"
        cure = "Use this server's own pages, or a client that sends no Origin."
        raise RefusedError(403, f"Origin {origin!r}", problem, cure)


def _limited(request: Request, receive: Receive, settings: Settings) -> Receive:
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        what, setting, most = "The upload", "max_upload_bytes", settings.max_upload_bytes
    else:
        what, setting, most = "The request body", "max_json_bytes", settings.max_json_bytes

    def check(size: float) -> None:
        if size > most:
            cure = f"Send less, or raise {variable(setting)}."
            raise RefusedError(413, what, f"it is over the limit of {most:,} bytes", cure)

    if (declared := request.headers.get("content-length", "")).isdecimal():
        check(float(declared))
    received = 0

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return counted


def _with_policy(scope: Scope, send: Send) -> Send:
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    # The same address gives another answer after a step, or after an upgrade. A browser's Back
    # uses a stored answer without asking, so the API's are not stored.
    caching = "no-store" if path.startswith("/api/") else "no-cache"
    # A browser asks for this whenever the address changes, and so after each step.
    if path == "/static/icon.svg":
        caching = "max-age=86400"

    async def secured(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers["Content-Security-Policy"] = _DOCS_POLICY if path == "/docs" else _POLICY
            headers["X-Content-Type-Options"] = "nosniff"
            headers["Referrer-Policy"] = "same-origin"
            headers["Cache-Control"] = caching
        await send(message)

    return secured
