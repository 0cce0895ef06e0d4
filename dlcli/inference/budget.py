"""Shares something scarce between the server's requests, which wait for their turn."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager


class Budget:
    """Small claims have a share of their own, so that they never queue behind large ones.

    A claim above the capacity waits until it has all of it.
    """

    def __init__(self, capacity: int, small: int, small_capacity: int) -> None:
        self._small = small
        self._small_share = _Share(small_capacity)
        self._large_share = _Share(capacity)

    @property
    def waiting(self) -> int:
        return len(self._small_share.queue) + len(self._large_share.queue)

    @asynccontextmanager
    async def claim(self, amount: int) -> AsyncIterator[None]:
        share = self._small_share if amount <= self._small else self._large_share
        amount = min(amount, share.capacity)
        turn = share.ask(amount)
        try:
            if not turn.done():
                await asyncio.wrap_future(turn)
            yield
        finally:
            was_granted = not turn.cancel()
            share.give_back(amount if was_granted else 0)


class _Share:
    """First come, first served. It belongs to no event loop, so an app may run in several."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.free = capacity
        self.queue: deque[tuple[int, Future[None]]] = deque()
        self._lock = threading.Lock()

    def ask(self, amount: int) -> Future[None]:
        turn: Future[None] = Future()
        with self._lock:
            self.queue.append((amount, turn))
            self._grant()
        return turn

    def give_back(self, amount: int) -> None:
        with self._lock:
            self.free += amount
            self._grant()

    def _grant(self) -> None:
        while self.queue:
            amount, turn = self.queue[0]
            if amount > self.free and not turn.cancelled():
                return
            self.queue.popleft()
            if turn.set_running_or_notify_cancel():
                self.free -= amount
                turn.set_result(None)
