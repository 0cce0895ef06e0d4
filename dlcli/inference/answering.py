"""Answers POST /predict in bounded memory, however many clients there are, and keeps the event loop free."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any, TypeVar

from fastapi import HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Message

from dlcli import machine
from dlcli.data.table import Chunk
from dlcli.inference import requests
from dlcli.inference.budget import Budget
from dlcli.inference.parts import Selection
from dlcli.inference.predictions import Options, predictions
from dlcli.inference.predictor import Predictor
from dlcli.inference.sizes import MAX_ANSWER_VALUES, PIECE_PIXELS, Work, measure, require_parsable
from dlcli.rundir.files import to_json
from dlcli.targets.predictions import Predictions

Result = TypeVar("Result")

MAX_BODY_BYTES = 32_000_000
MAX_WAITING = 500  # requests whose bodies wait to be read; each holds up to 0.4 MB of buffers
MAX_THREADS = 8  # for light requests, and as many for heavy ones; each holds a batch's activations
IDLE_SECONDS = 20  # a client that sends or takes nothing for so long gives up its turn
TRANSFER_SECONDS = 300  # and so does one that trickles
# A request within all three is light: it takes a few milliseconds besides the model's own.
LIGHT_BYTES = 16_000
LIGHT_VALUES = 2_000
LIGHT_PIXELS = 250_000
INLINE_BATCH_ROWS = 1000  # a model that predicts more at once answers a light request faster than a thread starts
INLINE_PARSING_BYTES = 200_000  # a few milliseconds of parsing at most
SLICE_BYTES = 64_000  # of a form, parsed between two turns of the event loop
SLICE_VALUES = 20_000  # of an answer, turned into JSON at once; that holds Python's lock


class Answerer:
    """Reads, parses, predicts and answers the requests to one model.

    A heavy request claims its share of each budget in their order here, so no two can wait for each other.
    """

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.bodies = Budget(2 * MAX_BODY_BYTES, small=1_000_000, small_capacity=MAX_BODY_BYTES)
        self.parsing = Budget(MAX_BODY_BYTES, small=1_000_000, small_capacity=4_000_000)  # JSON swells tenfold
        self.values = Budget(4 * MAX_ANSWER_VALUES, small=100_000, small_capacity=MAX_ANSWER_VALUES)
        self.pixels = Budget(3 * PIECE_PIXELS, small=1_000_000, small_capacity=4_000_000)  # up to 20 bytes each
        threads = min(max(machine.usable_cpus(), 2), MAX_THREADS)
        self.light_threads = ThreadPoolExecutor(threads)
        self.heavy_threads = ThreadPoolExecutor(threads)

    async def answer(self, request: Request) -> Response:
        async with AsyncExitStack() as claims:
            body = await self._read(request, claims)
            if len(body) < INLINE_PARSING_BYTES:
                work = self._parse(*await _contents(request, body))
            else:
                await claims.enter_async_context(self.parsing.claim(len(body)))
                work = await self._in_thread(self._parse, *await _contents(request, body))
            is_light = len(body) < LIGHT_BYTES and work.values <= LIGHT_VALUES and work.pixels <= LIGHT_PIXELS
            if is_light:
                return await self._answer_light(work)
            del body  # so that it takes no memory while the request waits its turn
            return await self._answer_heavy(work)

    async def _read(self, request: Request, claims: AsyncExitStack) -> bytes:
        """Past its first bytes, a body stays with the client until there is room for it."""
        too_large = f"The body is larger than {MAX_BODY_BYTES // 10**6} MB. Send fewer rows at a time."
        length = int(request.headers.get("content-length", MAX_BODY_BYTES))
        if length > MAX_BODY_BYTES:
            raise HTTPException(413, too_large)
        body = bytearray()
        parts = request.stream()
        async for part in parts:
            body += part
            if len(body) >= LIGHT_BYTES:
                break
        else:
            return bytes(body)
        if self.bodies.waiting >= MAX_WAITING:
            raise HTTPException(503, "Too many large requests are waiting. Try again shortly.", {"Retry-After": "5"})
        await claims.enter_async_context(self.bodies.claim(length))
        try:
            async with asyncio.timeout(TRANSFER_SECONDS):
                while part := await _unless_idle(anext(parts, b"")):
                    body += part
                    if len(body) > length:
                        raise HTTPException(413, too_large)
        except TimeoutError:
            raise HTTPException(408, "The body came too slowly.", {"Connection": "close"}) from None
        return bytes(body)

    def _parse(self, text: bytes | str, uploads: Sequence[requests.Upload]) -> Work:
        require_parsable(text)
        encoding = self.predictor.encoding
        chunk = requests.to_chunk(encoding, requests.parse_rows(text), uploads)
        return measure(encoding, chunk)

    def _predict(self, chunk: Chunk) -> list[Predictions]:
        """Less the reconstructions, which are large and not part of the answer."""
        pieces = predictions(self.predictor, Selection(chunk), Options())
        return [replace(piece, whole=piece.pictures()) for piece in pieces]

    async def _answer_light(self, work: Work) -> Response:
        def answer() -> Response:
            pieces = [piece for chunk, _ in work.pieces for piece in self._predict(chunk)]
            records = [record for piece in pieces for record in piece.records(with_pictures=True)]
            return json_response(records)

        if self.predictor.batch_rows > INLINE_BATCH_ROWS:
            return answer()
        return await asyncio.get_running_loop().run_in_executor(self.light_threads, answer)

    async def _answer_heavy(self, work: Work) -> Response:
        """All is predicted first, as any row may fail. The JSON, ten times the size, is made as the client takes it."""
        async with AsyncExitStack() as claims:
            await claims.enter_async_context(self.values.claim(work.values))
            pieces: list[Predictions] = []
            for chunk, pixels in work.pieces:
                async with self.pixels.claim(pixels):
                    pieces += await self._in_thread(self._predict, chunk)
            slices = _json_slices(pieces, work.values)
            if work.values <= LIGHT_VALUES:
                return Response(b"".join(slices), media_type="application/json")
            return _Streamed(self._each_in_thread(slices), claims.pop_all())

    async def _in_thread(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self.heavy_threads, function, *arguments)

    async def _each_in_thread(self, slices: Iterator[bytes]) -> AsyncIterator[bytes]:
        while content := await self._in_thread(next, slices, b""):
            yield content


class _Streamed(StreamingResponse):
    """An answer that keeps its claims until it has been sent, or its client has gone or stalled."""

    def __init__(self, content: AsyncIterator[bytes], claims: AsyncExitStack) -> None:
        super().__init__(content, media_type="application/json")
        self.claims = claims

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        with suppress(TimeoutError):  # the server closes the connection of an unfinished answer
            async with self.claims, asyncio.timeout(TRANSFER_SECONDS):
                await super().__call__(scope, receive, lambda message: _unless_idle(send(message)))


async def _unless_idle(transfer: Awaitable[Result]) -> Result:
    async with asyncio.timeout(IDLE_SECONDS):
        return await transfer


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(_encoded(value), status, headers, "application/json")


def _encoded(value: Any) -> bytes:
    return to_json(value, None).encode(errors="replace")


def _json_slices(pieces: list[Predictions], values: int) -> Iterator[bytes]:
    """One JSON list of the pieces' rows, a few rows at a time."""
    lengths = [len(next(iter(piece.columns.values()))) for piece in pieces]
    rows_per_slice = max(sum(lengths) * SLICE_VALUES // max(values, 1), 1)
    separator = b""
    yield b"["
    for piece, length in zip(pieces, lengths, strict=True):
        for start in range(0, length, rows_per_slice):
            rows = slice(start, start + rows_per_slice)
            columns = {name: column[rows] for name, column in piece.columns.items()}
            whole = {name: pictures[rows] for name, pictures in piece.whole.items()}
            records = replace(piece, columns=columns, whole=whole).records(with_pictures=True)
            yield separator + _encoded(records)[1:-1]  # less the list's brackets
            separator = b", "
    yield b"]"


async def _contents(request: Request, body: bytes) -> tuple[bytes | str, list[requests.Upload]]:
    """The rows' JSON, and the uploaded files."""
    if not request.headers.get("content-type", "").startswith("multipart/"):
        return body, []
    starts = iter(range(0, len(body), SLICE_BYTES))

    async def replay() -> Message:
        start = next(starts, 0)
        if start:
            await asyncio.sleep(0)  # lets other requests run
        end = start + SLICE_BYTES
        return {"type": "http.request", "body": body[start:end], "more_body": end < len(body)}

    async with Request(request.scope, replay).form(max_part_size=MAX_BODY_BYTES) as form:
        files = [
            (field, item.filename or "", await item.read())
            for field, item in form.multi_items()
            if not isinstance(item, str)
        ]
        rows = form.get("rows")
        if not isinstance(rows, str):
            rows = "[]"
        return rows, files
