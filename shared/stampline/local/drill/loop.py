"""An event loop whose time jumps to the next timer, so a run is fast and the same every time."""

import asyncio
from collections import deque
from collections.abc import Coroutine
from contextvars import Context, ContextVar
from heapq import heappop, heappush
from itertools import count
from typing import Any, TypeVar

from stampline.core.clock import SECOND

Result = TypeVar("Result")

# A task belongs to whoever created it, so that a crash can cancel all of one instance's.
OWNER: ContextVar[object] = ContextVar("owner")

START = 1_800_000_000 * SECOND
_PRUNE_EVERY = 200


class _Call(list[Any]):
    """A callback, its arguments and its context. A list is made without running any Python."""

    __slots__ = ()

    def cancel(self) -> None:
        self[:] = None, None, None


class SimulatedLoop(asyncio.BaseEventLoop):
    """It has no sockets and no threads. asyncio's own scheduler would take half of a run's time."""

    # Every future asks. `bool()` is False.
    get_debug = bool

    def __init__(self) -> None:
        super().__init__()
        self.now = 0.0
        self._due: deque[_Call] = deque()
        self._timers: list[tuple[float, int, _Call | asyncio.Future[None]]] = []
        self._order = count()
        self._owners: dict[asyncio.Task[Any], object] = {}
        self._prune_at = _PRUNE_EVERY
        self._over: asyncio.Future[None] = self.create_future()
        self._over.set_result(None)

    def time(self) -> float:
        return self.now

    def clock(self) -> int:
        """The true time, which the services keep. An instance's clock may differ."""
        return START + int(self.now * SECOND)

    def call_soon(self, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        self._due.append(call := _Call((callback, args, context)))
        return call

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        heappush(self._timers, (when, next(self._order), call := _Call((callback, args, context))))
        return call

    def call_later(self, delay: float, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        return self.call_at(self.now + delay, callback, *args, context=context)

    def pause(self, seconds: float) -> asyncio.Future[None]:
        """A cheaper `asyncio.sleep`, to be awaited at once."""
        when, timers = self.now + seconds, self._timers
        if timers and self.now <= when < timers[0][0] and not self._due:
            # Nothing else can happen until then, so the caller need not be suspended.
            self.now = when
            return self._over
        future: asyncio.Future[None] = asyncio.Future(loop=self)
        heappush(timers, (when, next(self._order), future))
        return future

    def create_task(self, coro: Any, *, context: Context | None = None, **_: Any) -> Any:
        task = asyncio.Task(coro, loop=self, context=context)
        self._owners[task] = OWNER.get(None) if context is None else context.get(OWNER)
        if len(self._owners) > self._prune_at:
            self._owners = {each: owner for each, owner in self._owners.items() if not each.done()}
            self._prune_at = 2 * len(self._owners) + _PRUNE_EVERY
        return task

    def cancel_tasks_of(self, owner: object) -> None:
        for task, its_owner in self._owners.items():
            if its_owner is owner:
                task.cancel()

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """A crash leaves errors that nobody retrieves. Every entry point reports its own."""

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        """At once, since time would pass while a thread worked."""
        future = self.create_future()
        future.set_result(func(*args))
        return future

    def run(self, main: Coroutine[Any, Any, Result]) -> Result:
        try:
            return self.step(main)
        finally:
            self.finish()

    def step(self, work: Coroutine[Any, Any, Result], context: Context | None = None) -> Result:
        """Runs `work` to its end. Other tasks run alongside, and go on in the next step."""
        task: asyncio.Task[Result] = self.create_task(work, context=context)
        self._run_until(task)
        return task.result()

    def finish(self) -> None:
        """Cancels whatever is left, and closes the loop."""
        while left := [each for each in self._owners if each.cancel()]:
            self._run_until(asyncio.gather(*left, return_exceptions=True))
        self.close()

    def _run_until(self, future: asyncio.Future[Any]) -> None:
        outer = asyncio._get_running_loop()
        asyncio._set_running_loop(self)
        try:
            self._call_until(future)
        finally:
            asyncio._set_running_loop(outer)

    def _call_until(self, future: asyncio.Future[Any]) -> None:
        due, timers = self._due, self._timers
        while due or not future.done():
            if due:
                callback, arguments, context = due.popleft()
            else:
                when, _, timer = heappop(timers)
                if when > self.now:
                    self.now = when
                if not isinstance(timer, _Call):
                    if not timer.done():
                        timer.set_result(None)
                    continue
                callback, arguments, context = timer
            if context is not None:
                context.run(callback, *arguments)
            elif callback is not None:
                callback(*arguments)
