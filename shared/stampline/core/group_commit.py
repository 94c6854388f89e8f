"""Many callers, one round trip: what arrives while a flush is under way shares the next one."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")
Result = TypeVar("Result")


class _Line(Generic[Item, Result]):
    __slots__ = ("flushing", "starting", "tasks", "waiting")

    def __init__(self) -> None:
        self.waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        # The loop itself keeps no hold on a task.
        self.tasks: list[asyncio.Task[None]] = []
        self.flushing = 0
        self.starting = False


class GroupCommit(Generic[Key, Item, Result]):
    """Groups the items of each key, with no timer, so a lone caller waits for nobody.

    `flush` answers each item with its result or its own exception. It gets at most `limit` items,
    and runs at most `lanes` times at once for one key.
    """

    def __init__(
        self,
        flush: Callable[[Key, list[Item]], Awaitable[Sequence[Result | Exception]]],
        *,
        limit: int,
        lanes: int = 1,
    ) -> None:
        self._flush = flush
        self._limit = limit
        self._lanes = lanes
        self._lines: dict[Key, _Line[Item, Result]] = {}

    def submit(self, key: Key, item: Item) -> asyncio.Future[Result]:
        line = self._lines.get(key)
        if line is None:
            line = self._lines[key] = _Line()
        future: asyncio.Future[Result] = asyncio.Future()
        line.waiting.append((item, future))
        if not line.starting:
            self._open_lane(key, line)
        return future

    def _open_lane(self, key: Key, line: _Line[Item, Result]) -> None:
        if line.flushing < self._lanes:
            line.starting = True
            line.flushing += 1
            line.tasks.append(asyncio.get_running_loop().create_task(self._drain(key, line)))

    async def _drain(self, key: Key, line: _Line[Item, Result]) -> None:
        waiting = line.waiting
        line.starting = False
        try:
            while waiting:
                # A caller that gave up before its turn has been told that its item failed.
                group = [entry for entry in waiting[: self._limit] if not entry[1].done()]
                del waiting[: self._limit]
                if waiting and not line.starting:
                    self._open_lane(key, line)
                if group:
                    await self._answer(key, group)
        finally:
            line.flushing -= 1
            if line.flushing:
                line.tasks[:] = [task for task in line.tasks if not task.done()]
            else:
                del self._lines[key]
                for _, future in waiting:
                    future.cancel()

    async def _answer(self, key: Key, group: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._flush(key, [item for item, _ in group])
        except Exception as error:
            results = [error] * len(group)
        except asyncio.CancelledError:
            for _, future in group:
                future.cancel()
            raise
        for (_, future), result in zip(group, results, strict=True):
            if future.done():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
