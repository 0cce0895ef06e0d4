"""Predictions over HTTP."""

import ipaddress
import secrets
import socket
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect

from dlcli import backend
from dlcli.data.table import CellError
from dlcli.errors import DlcliError, InputError, JobError
from dlcli.events import log
from dlcli.inference import requests
from dlcli.inference.answering import Answerer, json_response
from dlcli.inference.predictor import Predictor
from dlcli.version import __version__

BACKLOG = 2048  # connections that wait to be accepted; uvicorn's own default


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _refusal(scope: Any, token: str | None) -> Response | None:
    """With a token, all but /health needs it. With none, only local names are answered, which stops DNS rebinding."""
    if not token:
        if _is_loopback(Request(scope).url.hostname or ""):
            return None
        detail = "This server has no token, so it only answers requests addressed to localhost."
        return json_response({"detail": detail}, 403)
    authorization = Headers(scope=scope).get("authorization", "").encode("latin-1")
    if scope["path"] == "/health" or secrets.compare_digest(authorization, f"Bearer {token}".encode()):
        return None
    detail = "Send the header 'Authorization: Bearer TOKEN'."
    return json_response({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _guarded(app: Any, token: str | None) -> Any:
    """The ASGI app, behind the check of who may ask."""

    async def guard(scope: Any, receive: Any, send: Any) -> None:
        refusal = None if scope["type"] == "lifespan" else _refusal(scope, token)
        if refusal is None:
            await app(scope, receive, send)
        else:
            await refusal(scope, receive, send)

    return guard


def _invalid_input(error: DlcliError) -> Response:
    """In the form of FastAPI's own validation errors."""
    place: dict[str, object] = {"loc": ["body"]}
    if isinstance(error, CellError):
        place = {"loc": ["body", error.row, error.column], "row": error.row, "column": error.column}
    problem = place | {"msg": str(error), "type": "value_error"}
    return json_response({"detail": [problem]}, 422)


def create_app(predictor: Predictor, token: str | None = None) -> Any:
    encoding = predictor.encoding
    about = "; ".join(f"{target.name} ({target.describe()})" for target in encoding.targets)
    app = FastAPI(title=predictor.config.name, version=__version__, description=f"Predicts {about}.")

    answerer = Answerer(predictor)

    @app.post(
        "/predict", summary="Predict a list of rows", openapi_extra={"requestBody": requests.request_body(encoding)}
    )
    async def predict(request: Request) -> Response:
        try:
            return await answerer.answer(request)
        except ClientDisconnect:
            return Response(status_code=400)  # nobody is left to read it
        except DlcliError as error:
            return _invalid_input(error)

    @app.get("/health", summary="Whether the server is up")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    return _guarded(app, token)


def serve(predictor: Predictor, host: str, port: int, token: str | None) -> None:
    if not token and not _is_loopback(host):
        raise InputError(
            f"Others can reach {host or 'every address'}, so it needs a bearer token. Set DLCLI_TOKEN, or give --token."
        )
    predictor.forward  # noqa: B018  (load the model before the first request)
    backend.return_large_buffers()
    with _listen(host, port) as listener:
        url_host = f"[{host}]" if listener.family == socket.AF_INET6 else host
        bound_port = listener.getsockname()[1]
        log.info(f"Serving {predictor.run} on http://{url_host}:{bound_port} (POST /predict; see /docs)")
        app = create_app(predictor, token)
        config = uvicorn.Config(app, log_level="warning", access_log=False, lifespan="off", ws="none")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise JobError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
