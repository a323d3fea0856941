"""The server of a review. It answers this computer alone, and only its own page."""

import secrets
import socket
import threading
from collections.abc import Callable
from typing import Annotated, Any, Literal

import uvicorn
from pydantic import BaseModel, Field, FiniteFloat, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from landloom.core.errors import InputError, LandloomError
from landloom.review.live_map import LiveMap
from landloom.review.page import ReviewPage

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class ReviewServer:
    """A port on the loopback address, which is taken at once, and the thread that later serves it."""

    def __init__(self, port: int) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {error.strerror}. Leave out --port.") from None
        self._port, self._token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
        self.url = f"http://{LOOPBACK}:{self._port}/?token={self._token}"
        self._running: tuple[uvicorn.Server, threading.Thread] | None = None

    def start(self, page: ReviewPage, live: LiveMap) -> None:
        """Serve in the background."""
        app = _guarded(_application(page, live), self._port, self._token)
        # So that uvicorn leaves the process's logging alone. An access log would hold the token.
        quiet: dict[str, Any] = {"log_config": None, "access_log": False, "proxy_headers": False}
        config = uvicorn.Config(
            app, loop="asyncio", ws="none", lifespan="off", timeout_graceful_shutdown=5, **quiet
        )
        server = uvicorn.Server(config)
        self._running = server, threading.Thread(target=server.run, args=[[self._socket]], daemon=True)
        self._running[1].start()

    def close(self) -> None:
        """Finish the requests that are under way, and free the port."""
        if self._running:
            self._running[0].should_exit = True
            self._running[1].join()
        self._socket.close()


def _guarded(app: ASGIApp, port: int, token: str) -> ASGIApp:
    """Refuse other sites (Origin), a name that was pointed here (Host), and other users (the token)."""
    hosts = {f"{name}:{port}" for name in (LOOPBACK, "localhost")}

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        request = Request(scope)
        host, given = request.headers.get("host"), request.query_params.get("token", "")
        own_site = host in hosts and request.headers.get("origin") in (None, f"http://{host}")
        allowed = own_site and secrets.compare_digest(given.encode(), token.encode())
        refusal = PlainTextResponse("Open the address that `landloom review` printed.", 403)
        await (app if allowed else refusal)(scope, receive, send_with_headers)

    return guard


class _Label(BaseModel):
    label: str
    origin: Literal["corrected", "confirmed", "suggested"]


class _View(BaseModel):
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    side: Annotated[int, Field(ge=1)]


def _application(page: ReviewPage, live: LiveMap) -> Starlette:
    def row_of(request: Request) -> int:
        if request.path_params["row"] >= len(page.keys):
            raise HTTPException(404, "This map has no such row.")
        return int(request.path_params["row"])

    def then_state(change: Callable[[Request], None]) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            change(request)
            return JSONResponse(live.state())

        return endpoint

    async def put_label(request: Request) -> Response:
        given = _Label.model_validate_json(await request.body())
        if given.label not in page.names:
            raise HTTPException(400, "This map has no such class.")
        save = then_state(lambda _: live.label(row_of(request), given.label, given.origin))
        return await run_in_threadpool(save, request)

    def photo(request: Request) -> Response:
        return _jpeg(page.photo(request.path_params["number"], large="large" in request.query_params))

    def ground(request: Request) -> Response:
        query = request.query_params
        view = _View.model_validate({"box": query.get("box", "").split(","), "side": query.get("side")})
        return _jpeg(page.ground(view.box, view.side))

    routes = [
        Route("/", lambda _: HTMLResponse(page.html)),
        Route("/state", lambda _: JSONResponse(live.state())),
        Route("/map", lambda _: JSONResponse(live.packed)),
        Route("/photos/{number:int}", photo),
        Route("/ground", ground),
        Route("/labels/{row:int}", put_label, methods=["PUT"]),
        Route("/labels/{row:int}", then_state(lambda r: live.label(row_of(r), None)), methods=["DELETE"]),
        Route("/skipped/{row:int}", then_state(lambda r: live.skip(row_of(r))), methods=["PUT"]),
        Route("/outputs", then_state(lambda _: live.start_writing()), methods=["POST"]),
    ]
    faults: dict[Any, Any] = {
        ValidationError: lambda *_: PlainTextResponse("The request is not one that the page makes.", 400),
        LandloomError: lambda _, error: PlainTextResponse(str(error), 409),
    }
    return Starlette(routes=routes, exception_handlers=faults)


def _jpeg(image: bytes | None) -> Response:
    if image is None:
        raise HTTPException(404, "There is no such picture.")
    return Response(image, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})
