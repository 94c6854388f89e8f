"""Counts of rare occurrences, for telemetry and for the stamp's statistics."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, get_args

from stampline.core import telemetry
from stampline.core.backend import Backend
from stampline.core.errors import Conflict, Unavailable
from stampline.core.group_commit import GroupCommit
from stampline.core.operation import FORMAT
from stampline.core.ports import Document
from stampline.core.saving import save
from stampline.core.topology import RECEIPTS

Name = Literal["heals", "swept", "failovers", "missed_mirrors", "erased"]

_METRICS = {name: telemetry.counter(name) for name in get_args(Name)}
_ATTEMPTS = 3


class Counters:
    """The stamp's instances add up their counts in one document. Nobody waits for that."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._id = f"counters.{backend.name}"
        self._unsaved: Counter[str] = Counter()
        self._is_save_due = False
        self._saves: GroupCommit[None, None, None] = GroupCommit(self._save, limit=10_000)

    def add(self, name: Name, amount: int = 1) -> None:
        _METRICS[name].add(amount)
        self._unsaved[name] += amount
        if not self._is_save_due:
            self._is_save_due = True
            self._saves.submit(None, None)

    async def totals(self) -> dict[str, int]:
        stored = await self._stored()
        return {name: stored["counts"].get(name, 0) if stored else 0 for name in _METRICS}

    async def _stored(self) -> Document | None:
        return (await self._backend.store.read(RECEIPTS, self._id, [self._id])).documents.get(
            self._id
        )

    async def _save(self, _: None, callers: list[None]) -> Sequence[None]:
        """What cannot be saved now goes with the next count."""
        self._is_save_due = False
        with suppress(Unavailable):
            for _attempt in range(_ATTEMPTS):
                if not (adding := self._unsaved.copy()):
                    break
                stored = await self._stored()
                counts = dict(adding + Counter(stored["counts"] if stored else {}))
                document = {"id": self._id, "format": FORMAT, "rank": 0, "counts": counts}
                with suppress(Conflict):
                    await self._backend.store.commit(RECEIPTS, self._id, [save(document, stored)])
                    self._unsaved -= adding
                    break
        await asyncio.sleep(self._backend.timings.counts_saved_every)
        return callers
