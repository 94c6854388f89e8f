"""The broker on SQLite."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import orjson

from stampline.adapters.embedded.wakeup import Wakeup
from stampline.adapters.limits import check_messages
from stampline.adapters.sqlite.database import Database
from stampline.core.clock import SECOND, Clock, system_clock
from stampline.core.errors import LockLost, Unavailable
from stampline.core.ports import MAX_PEEK, Delivery, Depth, Message
from stampline.core.topology import QUEUES, DeadLetters, Queue, Source, Subscription

# A message can be received from `visible_at` on; a lock pushes that to the lock's end. The number
# of deliveries serves as the lock token, because each new lock raises it.
_SCHEMA = """
CREATE TABLE messages (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL,
    visible_at INTEGER NOT NULL,
    locked INTEGER NOT NULL DEFAULT 0,
    deliveries INTEGER NOT NULL DEFAULT 0,
    dead_letter_reason TEXT,
    enqueued_at INTEGER NOT NULL,
    id TEXT NOT NULL,
    content_type TEXT NOT NULL,
    properties BLOB NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX messages_by_visibility ON messages (source, visible_at);
CREATE INDEX messages_by_sequence ON messages (source)
"""
_COLUMNS = (
    "sequence, enqueued_at, deliveries, dead_letter_reason, id, content_type, properties, body"
)
_INSERT = (
    "INSERT INTO messages (source, visible_at, enqueued_at, id, content_type, properties, body)"
    " VALUES (?1, ?2, ?2, ?3, ?4, ?5, ?6)"
)
_HELD = "sequence = ? AND source = ? AND locked AND deliveries = ? AND visible_at > ?"


class SqliteBroker:
    def __init__(
        self, path: Path | str, queues: Iterable[Queue] = QUEUES, clock: Clock = system_clock
    ) -> None:
        self._database = Database(path, _SCHEMA)
        self._clock = clock
        self._arrivals: defaultdict[str, Wakeup] = defaultdict(Wakeup)
        self._fed_by: defaultdict[str, list[Queue]] = defaultdict(list)
        for queue in queues:
            self._fed_by[queue.topic if isinstance(queue, Subscription) else queue.name].append(
                queue
            )
        # One process owns the file, so whoever held these locks is gone. That is not the message's
        # fault, and does not count as a delivery.
        self._database.run(
            "UPDATE messages SET locked = 0, visible_at = enqueued_at, deliveries = deliveries - 1"
            " WHERE locked"
        )

    def close(self) -> None:
        self._database.close()

    async def send(self, destination: str, messages: Sequence[Message]) -> None:
        check_messages(messages)
        if destination not in self._fed_by:
            raise Unavailable(f"there is no queue or topic named {destination}")
        now = self._clock()
        rows = [
            (
                queue.path,
                max(now, message.deliver_at or 0),
                message.id,
                message.content_type,
                orjson.dumps(message.properties),
                message.body,
            )
            for queue in self._fed_by[destination]
            for message in messages
            if not isinstance(queue, Subscription) or queue.takes(message.properties)
        ]

        def insert() -> None:
            self._database.change_each(_INSERT, rows)
            for queue in self._fed_by[destination]:
                self._announce(queue.path)

        await self._database.write(insert)

    def _announce(self, path: str) -> None:
        self._database.when_stored(self._arrivals[path].fire)

    async def receive(self, source: Source, limit: int, wait: float) -> list[Delivery]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + wait
        while True:
            ((next_at,),) = self._database.run(
                "SELECT min(visible_at) FROM messages WHERE source = ?", source.path
            )
            until_next = wait if next_at is None else (next_at - self._clock()) / SECOND
            if next_at is not None and until_next <= 0:
                if deliveries := await self._database.write(lambda: self._lock(source, limit)):
                    return deliveries
            elif loop.time() < deadline:
                await self._arrivals[source.path].wait(min(until_next, deadline - loop.time()))
            else:
                return []

    def _lock(self, source: Source, limit: int) -> list[Delivery]:
        now = self._clock()
        deliveries = []
        for row in self._database.run(
            f"SELECT {_COLUMNS} FROM messages WHERE source = ? AND visible_at <= ?"
            " ORDER BY visible_at, sequence LIMIT ?",
            source.path,
            now,
            limit,
        ):
            delivery = _delivery(source, row, locked=True)
            if isinstance(source, Queue) and delivery.count > source.max_deliveries:
                self._bury(source, delivery.sequence)
            else:
                deliveries.append(delivery)
        until = now + _lock_duration(source)
        self._database.change_each(
            "UPDATE messages SET locked = 1, deliveries = ?, visible_at = ? WHERE sequence = ?",
            [(each.count, until, each.sequence) for each in deliveries],
        )
        return deliveries

    def _bury(self, queue: Queue, sequence: int) -> None:
        path = DeadLetters(queue).path
        self._database.run(
            "UPDATE messages SET source = ?, locked = 0, visible_at = enqueued_at,"
            " dead_letter_reason = 'MaxDeliveryCountExceeded' WHERE sequence = ?",
            path,
            sequence,
        )
        self._announce(path)

    async def complete(self, delivery: Delivery) -> None:
        await self._database.write(lambda: self._settle(delivery, "DELETE FROM messages"))

    async def abandon(self, delivery: Delivery) -> None:
        def unlock() -> None:
            source = delivery.source
            self._settle(delivery, "UPDATE messages SET locked = 0, visible_at = enqueued_at")
            if isinstance(source, Queue) and delivery.count >= source.max_deliveries:
                self._bury(source, delivery.sequence)
            self._announce(source.path)

        await self._database.write(unlock)

    async def renew(self, delivery: Delivery) -> None:
        until = self._clock() + _lock_duration(delivery.source)
        change = "UPDATE messages SET visible_at = ?"
        await self._database.write(lambda: self._settle(delivery, change, until))

    def _settle(self, delivery: Delivery, change: str, *parameters: int) -> None:
        held = (delivery.sequence, delivery.source.path, delivery.lock, self._clock())
        if not self._database.change(f"{change} WHERE {_HELD}", *parameters, *held).rowcount:
            raise LockLost(f"message {delivery.sequence} is not locked by this receiver")

    async def peek(self, source: Source, start: int, limit: int) -> list[Delivery]:
        queue = source if isinstance(source, Queue) else source.of
        if all(queue.path != each.path for fed in self._fed_by.values() for each in fed):
            raise Unavailable(f"{queue.path} does not exist")
        rows = self._database.run(
            f"SELECT {_COLUMNS} FROM messages WHERE source = ? AND sequence >= ?"
            " ORDER BY sequence LIMIT ?",
            source.path,
            start,
            min(limit, MAX_PEEK),
        )
        return [_delivery(source, row, locked=False) for row in rows]

    async def depth(self, queue: Queue) -> Depth:
        count = "SELECT count(*) FROM messages WHERE source = ?"
        ((total,),) = self._database.run(count, queue.path)
        ((scheduled,),) = self._database.run(
            f"{count} AND visible_at > ? AND NOT locked", queue.path, self._clock()
        )
        ((dead_letters,),) = self._database.run(count, DeadLetters(queue).path)
        return Depth(total - scheduled, scheduled, dead_letters)


def _lock_duration(source: Source) -> int:
    queue = source if isinstance(source, Queue) else source.of
    return round(queue.lock_seconds * SECOND)


def _delivery(source: Source, row: Any, *, locked: bool) -> Delivery:
    sequence, enqueued_at, deliveries, reason, id, content_type, properties, body = row
    message = Message(id, body, orjson.loads(properties), content_type)
    count = deliveries + locked
    return Delivery(
        message, source, sequence, enqueued_at, count, reason, count if locked else None
    )
