"""The containers, queues and topics that a stamp uses. Every backend derives from this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Container:
    """A Cosmos DB container. Documents may set `ttl`; none expires by default."""

    name: str
    partition_key: str
    # Only what queries filter on is indexed, so text and payloads cost no index writes.
    indexed: tuple[str, ...] = ()
    conflict_path: str = "/_ts"


@dataclass(frozen=True)
class Queue:
    name: str
    lock_seconds: float = 60
    max_deliveries: int = 10

    @cached_property
    def path(self) -> str:
        return self.name


@dataclass(frozen=True, kw_only=True)
class Subscription(Queue):
    """A queue that is fed the messages of `topic` whose properties equal `matching`."""

    topic: str
    matching: Mapping[str, str] = field(default_factory=dict, hash=False)

    @cached_property
    def path(self) -> str:
        return f"{self.topic}/subscriptions/{self.name}"

    @property
    def alone(self) -> Mapping[str, str]:
        """The properties of a message for this subscription and no other, such as a retry."""
        return {AUDIENCE: f"only:{self.name}"}

    @cached_property
    def rules(self) -> tuple[Mapping[str, str], ...]:
        return (self.matching, self.alone) if self.matching else ({},)

    def takes(self, properties: Mapping[str, str]) -> bool:
        return any(rule.items() <= properties.items() for rule in self.rules)


@dataclass(frozen=True)
class DeadLetters:
    """Where a queue or a subscription puts the messages it gives up on."""

    of: Queue

    @property
    def path(self) -> str:
        return f"{self.of.path}/$deadletterqueue"


Source = Queue | DeadLetters

DATA = Container("data", "partition", indexed=("/sort/*", "/partition/?"), conflict_path="/rank")
LEASES = Container("leases", "id", indexed=("/*",))
# What each stamp keeps about its own work: relay receipts, the sweeper's place, counters.
RECEIPTS = Container("receipts", "id", indexed=("/sort/*",))
CONTAINERS = (DATA, LEASES, RECEIPTS)

COMMANDS = Queue("commands")
# Delayed requests to compare documents with their journals. Unused with one region.
CHECKS = Queue("checks")
EVENTS = "events"
# In an Event Hubs namespace of its own, if the stamp has one.
EVENT_HUB = "commands"

# The message property that keeps probes away from business subscribers.
AUDIENCE = "audience"
BUSINESS = {AUDIENCE: "business"}
NOBODY = {AUDIENCE: "nobody"}
PROBES = Subscription("probes", topic=EVENTS, matching={AUDIENCE: "probe"})

# Service Bus's rule for a subscription's name.
SUBSCRIPTION_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,49}"

QUEUES = (COMMANDS, CHECKS, PROBES)
