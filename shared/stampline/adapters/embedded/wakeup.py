"""Lets readers of the embedded backend sleep until there is something new, instead of polling."""

import asyncio
from contextlib import suppress


class Wakeup:
    def __init__(self) -> None:
        self._event = asyncio.Event()
        self._is_awaited = False

    def fire(self) -> None:
        if self._is_awaited:
            self._is_awaited = False
            self._event.set()
            self._event.clear()

    async def wait(self, seconds: float) -> bool:
        """Until the next `fire`, or for `seconds` at most. False if the time ran out."""
        self._is_awaited = True
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await self._event.wait()
        return False
