"""Predictions over HTTP."""

import ipaddress
import secrets
import socket
from collections.abc import Sequence
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers

from dlcli.data.table import CellError
from dlcli.errors import DlcliError, InputError, JobError
from dlcli.events import log
from dlcli.inference import requests
from dlcli.inference.parts import Selection
from dlcli.inference.predictions import Options, predictions
from dlcli.inference.predictor import Predictor
from dlcli.rundir.files import to_json
from dlcli.version import __version__

MAX_BODY_BYTES = 32_000_000
INLINE_BYTES, INLINE_BATCH_ROWS = 16_000, 1000  # so small a request to so light a model costs less than a thread hop


def _json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(value, None).encode(errors="replace"), status, headers, "application/json")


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
            answer = _json(
                {"detail": "Send the header 'Authorization: Bearer TOKEN'."}, 401, {"WWW-Authenticate": "Bearer"}
            )
        elif not token and not _is_loopback(Request(scope).url.hostname or ""):
            answer = _json(
                {"detail": "This server has no token, so it only answers requests addressed to localhost."}, 403
            )
        else:
            answer = app
        await answer(scope, receive, send)

    return guard


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is larger than {MAX_BODY_BYTES // 10**6} MB. Send fewer rows at a time.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


async def _form(request: Request, body: bytes) -> tuple[str, list[requests.Upload]]:
    async def replay() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    async with Request(request.scope, replay).form(max_part_size=MAX_BODY_BYTES) as form:
        files = [
            (field, item.filename or "", await item.read())
            for field, item in form.multi_items()
            if not isinstance(item, str)
        ]
        return rows if isinstance(rows := form.get("rows"), str) else "[]", files


def create_app(predictor: Predictor, token: str | None = None) -> Any:
    encoding = predictor.encoding
    about = "; ".join(f"{target.name} ({target.describe()})" for target in encoding.targets)
    app = FastAPI(title=predictor.config.name, version=__version__, description=f"Predicts {about}.")

    def answer(text: bytes | str, uploads: Sequence[requests.Upload]) -> Response:
        try:
            chunk = requests.to_chunk(encoding, requests.parse_rows(text), uploads)
            pieces = predictions(predictor, Selection(chunk), Options()) if len(chunk) else ()
            return _json([record for piece in pieces for record in piece.records(with_pictures=True)])
        except DlcliError as error:
            place = (
                {"loc": ["body", error.row, error.column], "row": error.row, "column": error.column}
                if isinstance(error, CellError)
                else {"loc": ["body"]}
            )
            return _json({"detail": [place | {"msg": str(error), "type": "value_error"}]}, 422)

    @app.post(
        "/predict", summary="Predict a list of rows", openapi_extra={"requestBody": requests.request_body(encoding)}
    )
    async def predict(request: Request) -> Response:
        body = await _body(request)
        text, uploads = (
            await _form(request, body)
            if request.headers.get("content-type", "").startswith("multipart/")
            else (body, [])
        )
        if len(body) < INLINE_BYTES and predictor.batch_rows > INLINE_BATCH_ROWS:
            return answer(text, uploads)
        return await run_in_threadpool(answer, text, uploads)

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
