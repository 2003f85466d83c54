"""The memory limiter, which bounds the bytes in flight. A body is not read until there is room for it."""

import asyncio
import ctypes
from types import TracebackType

from spanwarden.exporter.outcomes import OVERLOADED, STALLED, STOPPING, Refusal

# Timeouts count sweeps and not seconds, so that a busy event loop does not time out a healthy sender.
SWEEP_INTERVAL = 0.25
# Long enough to ride out a burst, and short enough to leave the sender time to retry.
_MAX_WAIT = 2.5
# While others wait or the server is stopping, a body that has taken this long gives up its room.
_MAX_CONTENDED_READ = 1.5
# A waiting request holds up to 256 KiB in buffers.
_MAX_WAITING = 512
# However small, a request costs a task and perhaps a connection to the upstream.
_MAX_ADMITTED = 512
# gRPC, chunked and compressed bodies do not show their size. This many are read at once.
_READS_OF_UNKNOWN_SIZE = 3
# The work on a body makes copies of it, so bodies this large take turns.
_LARGE_BODY = 24 << 20
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)


def return_free_memory() -> None:
    """Gives the system the memory that glibc keeps for later requests."""
    _malloc_trim(0)


class MemoryLimiter:
    """Admits requests while less than `capacity` bytes are reserved, so the last one may overshoot it."""

    def __init__(self, capacity: int, body_timeout: float) -> None:
        self.capacity = capacity
        self.body_timeout = body_timeout
        self.used = 0
        self._closed = False
        self._sweeps = 0
        self._large_turn = asyncio.Lock()
        self._waiting: dict[Reservation, asyncio.Future[None]] = {}
        self._reading: dict[Reservation, int] = {}

    def reserve(self, size: int | None) -> "Reservation":
        """A reservation for a body of `size` bytes, or of unknown size. Entering it waits for room."""
        return Reservation(
            self, -(-self.capacity // _READS_OF_UNKNOWN_SIZE) if size is None else size, self._sweeps
        )

    async def close(self) -> None:
        """Refuses new requests, and returns when those that were admitted or waiting are over."""
        self._closed = True
        while self.used:
            await asyncio.sleep(0.01)

    def sweep(self) -> None:
        """Times out requests that wait or read for too long. Call it every SWEEP_INTERVAL."""
        self._sweeps += 1
        contended = self._closed or any(self._age(each.arrived) > SWEEP_INTERVAL for each in self._waiting)
        for reservation, since in list(self._reading.items()):
            if self._age(since) > self.body_timeout or (contended and self._age(since) > _MAX_CONTENDED_READ):
                del self._reading[reservation]
                reservation.interrupt()
        for waiter in [waiter for waiter in self._waiting if self._age(waiter.arrived) > _MAX_WAIT]:
            turn = self._waiting.pop(waiter)
            if not turn.done():
                turn.set_exception(_overloaded())

    def _age(self, sweep: int) -> float:
        return (self._sweeps - sweep) * SWEEP_INTERVAL

    async def _enter(self, reservation: "Reservation") -> None:
        if self._closed:
            raise Refusal(STOPPING, "the server is stopping; retry shortly")
        if self.used < self.capacity:
            self._hold(reservation, reservation.size)
        elif len(self._waiting) >= _MAX_WAITING:
            raise _overloaded()
        else:
            turn = self._waiting[reservation] = asyncio.get_running_loop().create_future()
            try:
                await turn
            except asyncio.CancelledError:
                self._waiting.pop(reservation, None)
                self._resize(reservation, 0)
                raise
        self._reading[reservation] = self._sweeps

    def _hold(self, reservation: "Reservation", size: int) -> None:
        self.used += size - reservation.held
        reservation.held = size

    def _resize(self, reservation: "Reservation", size: int) -> None:
        """Ends a request's reading and resizes its reservation. Waiting requests get what that frees."""
        self._reading.pop(reservation, None)
        self._hold(reservation, size)
        while self._waiting and self.used < self.capacity:
            waiter = next(iter(self._waiting))
            turn = self._waiting.pop(waiter)
            if not turn.done():
                self._hold(waiter, waiter.size)
                turn.set_result(None)


class Reservation:
    """The memory reserved for one request: enter it, read the body, call `has_read`, and export."""

    __slots__ = ("_has_turn", "_interrupted", "_limiter", "_task", "arrived", "held", "size")

    def __init__(self, limiter: MemoryLimiter, size: int, arrived: int) -> None:
        self.size = size
        self.arrived = arrived
        self.held = 0
        self._limiter = limiter
        self._task = asyncio.current_task()
        self._interrupted = self._has_turn = False

    async def __aenter__(self) -> "Reservation":
        await self._limiter._enter(self)
        return self

    async def has_read(self, size: int) -> None:
        """Returns when work on the body may start."""
        limiter = self._limiter
        limiter._resize(self, max(size, limiter.capacity // _MAX_ADMITTED))
        if size >= _LARGE_BODY:
            return_free_memory()  # The body came in small blocks, which glibc cannot use for a large one.
            self._has_turn = await limiter._large_turn.acquire()

    def interrupt(self) -> None:
        assert self._task
        self._interrupted = True
        self._task.cancel()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._has_turn:
            return_free_memory()
            self._limiter._large_turn.release()
        self._limiter._resize(self, 0)
        if self._interrupted and self._task and self._task.uncancel() == 0:
            raise Refusal(STALLED, "the request's body came too slowly (receive.body_timeout)") from None


def _overloaded() -> Refusal:
    return Refusal(OVERLOADED, "too many bytes are in flight (receive.max_in_flight); retry shortly")
