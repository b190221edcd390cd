"""Serving one playground to the browser of the user who started it, and to nobody else."""

import secrets
import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from ..errors import InputError
from . import page
from .requests import MOST_FILE_BYTES
from .session import Session

LOOPBACK = "127.0.0.1"

_MOST_BYTES = MOST_FILE_BYTES * 4 // 3 + 10_000  # A file comes in base 64.
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_POLICY = (
    "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"error": reason}, status)


def application(session: Session, port: int, token: str) -> Starlette:
    hosts = [f"{name}:{port}" for name in (LOOPBACK, "localhost")]

    async def guard(request: Request, go_on: RequestResponseEndpoint) -> Response:
        """Another site's page can reach this port, even under a name that it points here."""
        host, given = request.headers.get("host"), request.query_params.get("token", "")
        if host not in hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            response = _refusal(403, "Only the playground's own page may ask.")
        elif not secrets.compare_digest(given.encode(), token.encode()):
            response = _refusal(403, "Open the whole address that the command printed.")
        else:
            response = await go_on(request)
        response.headers.update(_HEADERS)
        return response

    async def show(request: Request) -> Response:
        nonce = secrets.token_urlsafe()
        policy = {"Content-Security-Policy": _POLICY.format(nonce)}
        return HTMLResponse(page.for_server(nonce), headers=policy)

    async def answer(request: Request) -> Response:
        """It never yields while the session works, so requests are carried out one at a time."""
        length = request.headers.get("content-length")
        if length is None or "transfer-encoding" in request.headers:
            return _refusal(411, "A request must say how long it is.")
        if int(length) > _MOST_BYTES:
            return _refusal(413, f"A table may have {MOST_FILE_BYTES // 10**6} MB at most.")
        try:
            return JSONResponse(session.reply(await request.body()))
        except InputError as error:
            return _refusal(400, str(error))

    routes = [Route("/", show), Route("/", answer, methods=["POST"])]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])


def serve(session: Session, port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C. `announce` is given the address. A `port` of 0 stands for any that is free."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used ({error}). Choose another.") from error
    # Otherwise a reply's body waits for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port, token = listener.getsockname()[1], secrets.token_urlsafe()
    how = {"log_level": "warning", "lifespan": "off", "ws": "none", "timeout_graceful_shutdown": 1}
    config = uvicorn.Config(application(session, port, token), **how)  # type: ignore[arg-type]
    with listener:
        announce(f"http://{LOOPBACK}:{port}/?token={token}")
        uvicorn.Server(config).run([listener])
