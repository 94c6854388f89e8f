"""One region of a store with multi-region writes. Only the data container is replicated.

A region commits by itself and logs each document as a change. The hub decides what becomes of a
satellite's change and logs the outcome, which every satellite then takes over.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from random import Random

from stampline.adapters.embedded.arrivals import Arrivals
from stampline.adapters.embedded.keeper import Keeper
from stampline.adapters.embedded.store import EmbeddedStore, expiry_of
from stampline.adapters.embedded.versions import HUB, Change, Version, vector_after
from stampline.core.clock import Clock, system_clock
from stampline.core.errors import Unavailable
from stampline.core.ports import Changes, Document, Found, KeyRange, Write
from stampline.core.topology import DATA, Container

_PAGE = 1000


class Replica(EmbeddedStore):
    replicated = True

    def __init__(
        self,
        keeper: Keeper,
        number: int,
        random: Random,
        clock: Clock = system_clock,
        session_wait: float = 1,
    ) -> None:
        """`random` breaks ties. A read waits `session_wait` seconds for what its token asks."""
        super().__init__(keeper, clock)
        self.number = number
        self.arrivals = Arrivals(keeper, number)
        # While this is false, a satellite's feed shows nothing: the hub confirms what it shows.
        self.reaches_hub: Callable[[], bool] = lambda: True
        # Called when there may be new changes to take from this region.
        self.on_logged: Callable[[], None] = lambda: None
        self._random = random
        self._session_wait = session_wait
        self._versions = keeper.table("versions", Version.decode)
        self._log = keeper.table("log", Change.decode)

    async def read(
        self, container: Container, partition: str, ids: Sequence[str], session: str | None = None
    ) -> Found:
        if container.name != DATA.name:
            return await super().read(container, partition, ids)
        if session:
            await self._catch_up(session)
        return Found(
            self.keeper.get(DATA.name, partition, ids, self._clock()),
            self.arrivals.token([self._versions.get((partition, id)) for id in ids]),
        )

    async def scan(
        self, container: Container, within: KeyRange, limit: int, session: str | None = None
    ) -> list[Document]:
        if session and container.name == DATA.name:
            await self._catch_up(session)
        return await super().scan(container, within, limit)

    async def _catch_up(self, session: str) -> None:
        now = asyncio.get_running_loop().time
        deadline = now() + self._session_wait
        while not self.arrivals.satisfy(session):
            if now() >= deadline or not await self.written.wait(deadline - now()):
                raise Unavailable(f"{self.region} has not caught up with the session token")

    async def changes(self, container: Container, continuation: str | None, limit: int) -> Changes:
        if container.name == DATA.name and self.number != HUB and not self.reaches_hub():
            return Changes([], continuation or "0")
        return await super().changes(container, continuation, limit)

    async def commit(self, container: Container, partition: str, writes: Sequence[Write]) -> None:
        await super().commit(container, partition, writes)
        if container.name == DATA.name:
            self.on_logged()

    def _keep_batch(
        self, container: str, partition: str, outcome: Mapping[str, Document | None], now: int
    ) -> None:
        if container != DATA.name:
            return super()._keep_batch(container, partition, outcome, now)
        first = self.logged + 1
        last = first + len(outcome) - 1
        for number, (id, document) in enumerate(outcome.items(), first):
            vector = vector_after(self._version(partition, id, now), self.number, number)
            version = Version(self.number, number, first, last, expiry_of(document, now), vector)
            change = Change(number, partition, id, document, version, (self.number, number))
            self._adopt(change, version)
            self._append(change)
        return None

    def _discard(self, container: str, partition: str, id: str) -> None:
        super()._discard(container, partition, id)
        if container == DATA.name:
            self._versions.pop((partition, id), None)

    @property
    def logged(self) -> int:
        """The number of this region's latest change."""
        return self.arrivals.through(self.number)

    def change(self, number: int) -> Change:
        change = self._log.get(number)
        if change is None:
            raise LookupError(f"{self.region} no longer has its change {number}")
        return change

    async def forget(self, through: int) -> None:
        """Drops the changes up to that number, which every receiver must have."""

        def drop() -> None:
            number = through
            while self._log.pop(number, None):
                number -= 1

        if self._log.get(through):
            await self.keeper.transact(drop)

    async def receive(self, *changes: Change) -> None:
        """Takes changes in any order, and any number of times."""
        is_hub = self.number == HUB
        adopt = self._arbitrate if is_hub else self._follow

        def take() -> None:
            for change in changes:
                adopt(change)

        await self.keeper.transact(take)
        self.written.fire()
        if is_hub:
            self.on_logged()

    def _arbitrate(self, change: Change) -> None:
        _, partition, id, document, theirs, cause = change
        if not self.arrivals.add(*cause):
            return
        now = self._clock()
        ours = self._version(partition, id, now)
        if ours is None or (theirs.covers(ours) and not ours.covers(theirs)):
            version = theirs.having_beaten(ours) if ours else theirs
            self._adopt(change, version)
        else:
            held = self.keeper.get(DATA.name, partition, [id], now).get(id)
            if not ours.covers(theirs) and self._beats(document, held):
                version = theirs.having_beaten(ours)
                self._adopt(change, version)
            else:
                # The document keeps its ETag and its place, so nothing here shows the conflict.
                document, version = held, ours.having_beaten(theirs)
                self._versions[partition, id] = version
        self._append(Change(self.logged + 1, partition, id, document, version, cause))

    def _beats(self, theirs: Document | None, ours: Document | None) -> bool:
        """Between concurrent writes: a deletion, else the higher rank, else either."""
        if theirs is None or ours is None:
            return ours is not None
        lead: float = theirs.get("rank", 0) - ours.get("rank", 0)
        return lead > 0 if lead else self._random.random() < 0.5

    def _follow(self, change: Change) -> None:
        number, partition, id, _, theirs, (origin, original) = change
        if not self.arrivals.add(HUB, number):
            return
        if origin not in (HUB, self.number):
            self.arrivals.add(origin, original)
        ours = self._version(partition, id, self._clock())
        # One that does not cover ours is old, or the outcome of our own write is still to come.
        if ours is None or (theirs.covers(ours) and theirs[:2] != ours[:2]):
            self._adopt(change, theirs)

    async def fill_from(self, hub: "Replica") -> None:
        """Makes this new replica a copy of the hub, which must stand still meanwhile."""
        now, source = self._clock(), hub.keeper

        def copy() -> None:
            place = 0
            while (page := source.since(DATA.name, place, _PAGE, now))[0]:
                documents, place = page
                for document in documents:
                    partition = document[DATA.partition_key]
                    expires_at = source.expiry(DATA.name, partition, document["id"])
                    self.keeper.put(DATA.name, partition, document, expires_at)
            for (partition, id), version in hub._versions.items():
                self._versions[partition, id] = version
            self.arrivals.copy(hub.arrivals)

        await self.keeper.transact(copy)

    def _version(self, partition: str, id: str, now: int) -> Version | None:
        """Every region expires its own copy, at the same time, and that leaves no trace."""
        version = self._versions.get((partition, id))
        if version and version.expires_at is not None and version.expires_at <= now:
            return None
        return version

    def _adopt(self, change: Change, version: Version) -> None:
        _, partition, id, document, _, _ = change
        self._keep(DATA.name, partition, id, document, version.expires_at)
        self._versions[partition, id] = version

    def _append(self, change: Change) -> None:
        self._log[change.number] = change
        self.arrivals.add(self.number, change.number)
