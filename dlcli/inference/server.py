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


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _guarded(app: Any, token: str | None) -> Any:
    """With a token, all but /health needs it. With none, only local names are answered, which stops DNS rebinding."""

    async def guard(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            await app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        if (
            token
            and scope["path"] != "/health"
            and not secrets.compare_digest(
                headers.get("authorization", "").encode("latin-1"), f"Bearer {token}".encode()
            )
        ):
            answer = json_response(
                {"detail": "Send the header 'Authorization: Bearer TOKEN'."}, 401, {"WWW-Authenticate": "Bearer"}
            )
        elif not token and not _is_loopback(Request(scope).url.hostname or ""):
            answer = json_response(
                {"detail": "This server has no token, so it only answers requests addressed to localhost."}, 403
            )
        else:
            answer = app
        await answer(scope, receive, send)

    return guard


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
            place = (
                {"loc": ["body", error.row, error.column], "row": error.row, "column": error.column}
                if isinstance(error, CellError)
                else {"loc": ["body"]}
            )
            return json_response({"detail": [place | {"msg": str(error), "type": "value_error"}]}, 422)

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
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise JobError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    log.info(
        f"Serving {predictor.run} on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]} (POST"
        " /predict; see /docs)"
    )
    with listener:
        uvicorn.Server(
            uvicorn.Config(
                create_app(predictor, token), log_level="warning", access_log=False, lifespan="off", ws="none"
            )
        ).run([listener])
