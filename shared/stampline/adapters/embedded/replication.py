"""The links between the hub and its satellites. Nothing moves until a driver takes these steps."""

from collections.abc import Sequence

from stampline.adapters.embedded.replica import Replica
from stampline.adapters.embedded.versions import Change


class Link:
    """One direction between two regions."""

    def __init__(self, source: Replica, target: Replica) -> None:
        self.source = source
        self.target = target
        self._taken = self.delivered

    @property
    def delivered(self) -> int:
        """The target has every change of the source up to this number."""
        return self.target.arrivals.through(self.source.number)

    @property
    def is_settled(self) -> bool:
        return self.delivered == self.source.logged

    def take(self, limit: int | None = None) -> list[Change]:
        """The changes not taken before. Deliver each, in any order, or else `rewind`."""
        start, end = self._taken, self.source.logged
        self._taken = end if limit is None else min(end, start + limit)
        return [self.source.change(number) for number in range(start + 1, self._taken + 1)]

    async def deliver(self, *changes: Change) -> None:
        await self.target.receive(*changes)

    def rewind(self) -> None:
        """Has `take` start again from the first change that has not arrived."""
        self._taken = self.delivered


class Replication:
    def __init__(self, replicas: Sequence[Replica]) -> None:
        """`replicas` are in the order of their numbers, so the hub is first."""
        self.replicas = replicas
        hub, *satellites = replicas
        self.links = [Link(satellite, hub) for satellite in satellites]
        self.links += [Link(hub, satellite) for satellite in satellites]

    def links_from(self, source: Replica) -> list[Link]:
        return [link for link in self.links if link.source is source]

    @property
    def is_settled(self) -> bool:
        return all(link.is_settled for link in self.links)

    async def trim(self, source: Replica) -> None:
        """Lets a region forget the changes that have arrived everywhere."""
        await source.forget(min(link.delivered for link in self.links_from(source)))

    async def settle(self) -> None:
        """Delivers everything, in order. The links to the hub come first, so one round does it."""
        for link in self.links:
            link.rewind()
            await link.deliver(*link.take())
            await self.trim(link.source)
