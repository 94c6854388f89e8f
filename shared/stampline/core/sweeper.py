"""The sweeper follows the feed behind the trigger, and handles whatever no receipt lists.

The trigger is known to lose batches in deployments and crashes. The sweeper keeps a continuation of
its own, because a cursor on the time of writing would miss what replicates late.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from stampline.core import receipts
from stampline.core.backend import Backend
from stampline.core.clock import SECOND
from stampline.core.counters import Counters
from stampline.core.errors import Conflict, Unavailable
from stampline.core.feed import Feed
from stampline.core.group_commit import GroupCommit
from stampline.core.operation import FORMAT, check_format
from stampline.core.ports import Document, Write
from stampline.core.saving import own_fields, save
from stampline.core.topology import DATA, RECEIPTS

log = logging.getLogger(__name__)

_LAG_NOTICE = "outbox-lag"
_PAGE = 500
_PAGES_PER_SWEEP = 200
_MAX_SUSPECTS = 2000
_RESEND_GROUP = 50


class _Suspect(NamedTuple):
    """A change with no receipt so far. Usually the trigger is just about to write it."""

    partition: str
    id: str
    mark: str
    first_seen: int


class Sweeper:
    def __init__(self, backend: Backend, feed: Feed, counters: Counters) -> None:
        self._backend = backend
        self._feed = feed
        self._counters = counters
        self._id = f"sweeper.{backend.name}"
        self._started = False
        self._starts: GroupCommit[None, None, None] = GroupCommit(self._start, limit=10_000)

    async def start(self) -> None:
        """Fixes where a new stamp's history ends. That must be before its first commit."""
        if not self._started:
            await self._starts.submit(None, None)

    async def _start(self, _: None, callers: list[None]) -> Sequence[None]:
        if not self._started and await self._place() is None:
            place = {
                "id": self._id,
                "format": FORMAT,
                "rank": 0,
                "caughtUpAt": self._backend.clock(),
                "continuation": await self._backend.store.head(DATA),
                "suspects": [],
            }
            with suppress(Conflict):
                await self._backend.store.commit(RECEIPTS, self._id, [Write("create", place)])
        self._started = True
        return callers

    async def _place(self) -> Document | None:
        found = await self._backend.store.read(RECEIPTS, self._id, [self._id])
        return found.documents.get(self._id)

    async def sweep(self) -> None:
        await self.start()
        backend, place = self._backend, await self._place()
        if place is None:
            self._started = False
            return
        check_format(place["format"])
        now = backend.clock()
        # Instances' clocks differ, and a receipt takes a moment to be written.
        slack = round(backend.timings.quiet_period * SECOND)
        listed = await receipts.listed_since(backend, place["caughtUpAt"] - slack)
        earlier = [_Suspect(*each) for each in place["suspects"]]
        receipt_times = {listed[each.mark] for each in earlier if each.mark in listed}
        suspects = {each[:2]: each for each in earlier if each.mark not in listed}
        carried_over = len(suspects)

        continuation, caught_up = place["continuation"], False
        oldest_allowed = now - backend.timings.sweep_grace * SECOND
        for _ in range(_PAGES_PER_SWEEP):
            if len(suspects) >= _MAX_SUSPECTS:
                if all(each.first_seen > oldest_allowed for each in suspects.values()):
                    break
                # The trigger has shown that it is not delivering, so the rest get no grace.
                await self._report_lag(suspects.values(), now)
                oldest_allowed = now
                await self._resend(suspects, oldest_allowed)
                if len(suspects) >= _MAX_SUSPECTS:
                    break
            documents, continuation = await backend.store.changes(DATA, continuation, _PAGE)
            if caught_up := not documents:
                break
            for document in self._feed.must_not_miss(documents):
                address, mark = (document["partition"], document["id"]), receipts.mark_of(document)
                # The trigger may never see a version that has been replaced. A busy document is
                # always a suspect, so each of its versions gets a grace of its own.
                suspects.pop(address, None)
                if mark in listed:
                    receipt_times.add(listed[mark])
                else:
                    suspects[address] = _Suspect(*address, mark, now)

        passed = now if caught_up else self._passed(listed, receipt_times, carried_over)
        await self._report_lag(suspects.values(), now)
        failure = await self._resend(suspects, oldest_allowed)
        moved = {
            **own_fields(place),
            "caughtUpAt": max(passed, place["caughtUpAt"]),
            "continuation": continuation,
            "suspects": [[*each] for each in suspects.values()],
        }
        await backend.store.commit(RECEIPTS, self._id, [save(moved, place)])
        if failure:
            raise failure

    def _passed(self, listed: Mapping[str, int], matched: set[int], carried_over: int) -> int:
        """The time before which no receipt is needed any more, for a feed that never runs dry.

        The trigger reads each range of the feed in the same order. So a change that is still unread
        is in no earlier receipt than those just `matched`, if its range had a turn.
        """
        if not matched:
            return max(listed.values()) if receipts.is_cut_short(listed) else 0
        # Suspects in one range can keep the others from their turn, until their grace is over.
        was_held_up = carried_over > _MAX_SUSPECTS / 2
        return min(matched) - round(self._backend.timings.sweep_grace * SECOND) * was_held_up

    async def _resend(
        self, suspects: dict[tuple[str, str], _Suspect], seen_by: float
    ) -> Unavailable | None:
        """Handles those that are old enough, and strikes them off. Gives any error that stopped it.

        The rest stay suspects, and the sweep still saves its place. Otherwise a store that
        throttles one read in a hundred would have every sweep start again, and none finish.
        """
        due = [each for each in suspects.values() if each.first_seen <= seen_by]
        before, failure = len(suspects), None
        for start in range(0, len(due), _RESEND_GROUP):
            ids: defaultdict[str, list[str]] = defaultdict(list)
            for suspect in due[start : start + _RESEND_GROUP]:
                ids[suspect.partition].append(suspect.id)
            try:
                handled = await self._handle(ids)
            except Unavailable as error:
                failure = error
                break
            for partition in handled:
                for id in ids[partition]:
                    del suspects[partition, id]
        if swept := before - len(suspects):
            log.warning("The sweeper handled %d changes that the trigger had not", swept)
            self._counters.add("swept", swept)
        return failure

    async def _handle(self, ids: Mapping[str, list[str]]) -> list[str]:
        """Gives the partitions that could be read."""
        documents: dict[str, Iterable[Document]] = {}

        async def read(partition: str) -> None:
            with suppress(Unavailable):
                found = await self._backend.store.read(DATA, partition, ids[partition])
                documents[partition] = found.documents.values()

        await asyncio.gather(*map(read, ids))
        if not documents:
            raise Unavailable("the store answered no read")
        await self._feed.handle([*chain.from_iterable(documents.values())])
        return [*documents]

    async def _report_lag(self, suspects: Iterable[_Suspect], now: int) -> None:
        lag = (now - min((each.first_seen for each in suspects), default=now)) / SECOND
        with suppress(Unavailable):
            await self._backend.noticeboard.put(_LAG_NOTICE, f"{max(lag, 0)} {now}".encode())


async def outbox_lag(backend: Backend) -> float:
    """For how many seconds the last sweep had known of a change that was not yet relayed."""
    if not (notice := await backend.noticeboard.get(_LAG_NOTICE)):
        return 0
    lag, swept_at = map(float, notice.split())
    # A sweeper that has stopped vouches for nothing since.
    silence = (backend.clock() - swept_at) / SECOND
    return lag + silence if silence > backend.timings.probe_stale_after else lag
