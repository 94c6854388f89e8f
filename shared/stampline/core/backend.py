"""One stamp's surroundings: its store, its broker, its clock and how long it waits."""

import ssl
from dataclasses import dataclass, field
from random import Random, SystemRandom
from typing import Any

from stampline.core.clock import Clock, system_clock
from stampline.core.entity import Entity
from stampline.core.hashing import as_guid
from stampline.core.ports import Broker, EventHub, Noticeboard, Store
from stampline.core.topology import Subscription


class _SecureRandom(SystemRandom):
    def randbytes(self, n: int) -> bytes:
        """As unguessable as `os.urandom`, which costs a system call and a turn at the GIL."""
        return ssl.RAND_bytes(n)


@dataclass(frozen=True)
class Timings:
    """In seconds. The defaults suit Azure."""

    # How long intake waits for the broker before it answers 503.
    accept_deadline: float = 10
    # A failed command comes back after a delay that doubles from the first to the longest.
    first_back_off: float = 1
    longest_back_off: float = 60
    # How long a command waits for its target to appear, on a working store.
    grace: float = 600
    # How long a command waits for the store before it is dead-lettered.
    patience: float = 24 * 3600
    # How long a message is held while no delayed copy can be sent. host.json renews its lock.
    hold: float = 20 * 60
    # How long an event may hold up its partition of the event hub before the queue gets it.
    hand_over_after: float = 20
    probe_deadline: float = 30
    # A timer can take two minutes to move to another instance.
    probe_stale_after: float = 180

    # With a peer: how long the own broker gets before the peer is tried, and is then passed over.
    failover_after: float = 4
    breaker_open_for: float = 15
    mirror_deadline: float = 1
    # By then the original has normally been applied, and its record has replicated.
    mirror_delay: float = 60

    # From a change in the feed to its check, so that the rest of its batch can arrive.
    check_delay: float = 3
    # How long a mismatch must stand still before a region heals what another region wrote.
    quiet_period: float = 20
    # The same, when it looks as if records are still on their way. Cosmos DB's stated RPO.
    replication_patience: float = 15 * 60
    # How long the trigger gets to relay a change before the sweeper does.
    sweep_grace: float = 120
    # An outage counts every write, and saving each count would double the store's work.
    counts_saved_every: float = 5
    # From a deletion to the erasure of its text.
    retention: float = 7 * 24 * 3600


@dataclass(frozen=True, eq=False)
class Backend:
    name: str
    store: Store
    broker: Broker
    noticeboard: Noticeboard
    timings: Timings = field(default_factory=Timings)
    clock: Clock = system_clock
    random: Random = field(default_factory=_SecureRandom)
    # The hub region's store, if that is not `store`.
    hub: Store | None = None
    # Another stamp's broker, for failover and mirroring.
    peer: Broker | None = None
    # Subscriptions that are known to have the rule for messages meant for them alone.
    subscriptions: tuple[Subscription, ...] = ()
    event_hub: EventHub | None = None
    # The names of the commands that are accepted into the event hub.
    event_hub_commands: tuple[str, ...] = ()

    def store_for(self, entity: Entity[Any]) -> Store:
        return self.store if entity.any_region else self.hub or self.store

    def new_id(self) -> str:
        return as_guid(self.random.randbytes(16).hex(), version=4)

    def back_off(self, attempt: int) -> float:
        """Seconds to wait after failed attempt number `attempt`, counted from 0, with jitter."""
        doubled = self.timings.first_back_off * float(2 ** min(attempt, 30))
        return min(doubled, self.timings.longest_back_off) * self.random.uniform(0.5, 1)
