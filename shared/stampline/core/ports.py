"""What the core needs from outside, in the shape and with the limits of Cosmos DB and Service Bus.

Every method raises `Unavailable` when waiting may help and `Refused` when it cannot.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from stampline.core.topology import Container, Queue, Source

MAX_BATCH_WRITES = 100
MAX_BATCH_BYTES = 2_000_000
MAX_MESSAGE_BYTES = 256 * 1024
MAX_PEEK = 250

# Read back, a document also has the store's own fields, of which the core uses `_etag`.
Document = Mapping[str, Any]


class Write(NamedTuple):
    """One step of a batch. A delete uses only the document's id and partition key."""

    verb: Literal["create", "replace", "upsert", "delete"]
    document: Document
    etag: str | None = None


class Found(NamedTuple):
    documents: dict[str, Document]
    # A read that passes this on sees at least these documents.
    session: str | None


class KeyRange(NamedTuple):
    """The documents whose `sort[key]` lies strictly between two bounds, in that order.

    This is the only query, so one index serves every read and any page can resume from a key.
    """

    key: str
    above: str
    below: str
    partition: str | None = None
    descending: bool = False


class Changes(NamedTuple):
    documents: list[Document]
    continuation: str


class Store(Protocol):
    """One region of the database."""

    @property
    def region(self) -> str: ...

    @property
    def replicated(self) -> bool:
        """False if no other region can write, so that there is never a conflict to heal."""

    async def read(
        self, container: Container, partition: str, ids: Sequence[str], session: str | None = None
    ) -> Found:
        """Those of the documents that exist, by id, in one round trip."""

    async def commit(self, container: Container, partition: str, writes: Sequence[Write]) -> None:
        """Applies all the writes in order, or raises `Conflict` and applies none."""

    async def scan(
        self, container: Container, within: KeyRange, limit: int, session: str | None = None
    ) -> list[Document]:
        """The first `limit` documents of the range."""

    async def changes(self, container: Container, continuation: str | None, limit: int) -> Changes:
        """The latest version of documents written since `continuation`, or since the beginning.

        An empty page means that the reader has caught up. Deletions are not shown.
        """

    async def head(self, container: Container) -> str:
        """A continuation from which `changes` shows only what is written from now on."""


# Made for every message, where `frozen` would triple the cost.
@dataclass(slots=True)
class Message:
    id: str
    body: bytes
    properties: Mapping[str, str] = field(default_factory=dict)
    content_type: str = "application/json"
    deliver_at: int | None = None


@dataclass(slots=True)
class Delivery:
    """A message as the broker holds it. A peeked one has no lock and cannot be settled."""

    message: Message
    source: Source
    sequence: int
    enqueued_at: int
    # Counts this delivery, as the Functions trigger does.
    count: int
    dead_letter_reason: str | None = None
    lock: Any = None


class Broker(Protocol):
    """One Service Bus namespace."""

    async def send(self, destination: str, messages: Sequence[Message]) -> None:
        """Returns once the queue or topic holds every message durably."""

    async def receive(self, source: Source, limit: int, wait: float) -> list[Delivery]:
        """Locks up to `limit` messages, waiting up to `wait` seconds for the first."""

    async def complete(self, delivery: Delivery) -> None: ...

    async def abandon(self, delivery: Delivery) -> None:
        """Offers the message again at once, or dead-letters it after its last delivery."""

    async def renew(self, delivery: Delivery) -> None: ...

    async def peek(self, source: Source, start: int, limit: int) -> list[Delivery]:
        """Messages from sequence number `start` on, locked and scheduled ones included."""

    async def depth(self, queue: Queue) -> "Depth": ...


class Depth(NamedTuple):
    active: int
    scheduled: int
    dead_letters: int


class EventHub(Protocol):
    """A partitioned log of commands. The trigger reads it."""

    async def send(self, key: str, bodies: Sequence[bytes]) -> None:
        """Returns once the key's partition holds them all durably, in order."""

    async def partitions(self) -> Mapping[str, range]:
        """The sequence numbers that each partition holds."""


class Noticeboard(Protocol):
    """A few small values that all instances of one stamp share, even when the store is down."""

    async def get(self, name: str) -> bytes | None: ...

    async def put(self, name: str, value: bytes) -> None: ...
