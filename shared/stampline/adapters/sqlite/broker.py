"""The broker on SQLite."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf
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

# A message can be received from `visible_at` on. Only files of earlier releases have any `locked`.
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
    " {rows}"
)
_DELETE = "DELETE FROM messages WHERE sequence IN ({rows})"


@dataclass(slots=True)
class _Lock:
    until: float
    deliveries: int


class SqliteBroker:
    """One process owns the file, so locks are kept in memory.

    A restart releases them. That is not a message's fault, and does not count as a delivery.
    """

    def __init__(
        self, path: Path | str, queues: Iterable[Queue] = QUEUES, clock: Clock = system_clock
    ) -> None:
        self._database = Database(path, _SCHEMA)
        self._clock = clock
        self._arrivals: defaultdict[str, Wakeup] = defaultdict(Wakeup)
        # By path and sequence number.
        self._locks: defaultdict[str, dict[int, _Lock]] = defaultdict(dict)
        self._fed_by: defaultdict[str, list[Queue]] = defaultdict(list)
        for queue in queues:
            self._fed_by[queue.topic if isinstance(queue, Subscription) else queue.name].append(
                queue
            )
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
                due := max(now, message.deliver_at or 0),
                due,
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
            for row in rows:
                self._database.defer(_INSERT, row)
            for queue in self._fed_by[destination]:
                self._announce(queue.path)

        await self._database.write(insert)

    def _announce(self, path: str) -> None:
        self._database.when_stored(self._arrivals[path].fire)

    async def receive(self, source: Source, limit: int, wait: float) -> list[Delivery]:
        loop, locks = asyncio.get_running_loop(), self._locks[source.path]
        deadline = loop.time() + wait
        while True:
            now = self._clock()
            if expired := [each for each in locks.items() if each[1].until <= now]:
                await self._unlock(source, expired, self._count_delivery)
                continue
            if (deliveries := self._lock(source, limit, now)) or loop.time() >= deadline:
                return deliveries
            ((due,),) = self._database.run(
                "SELECT min(visible_at) FROM messages WHERE source = ? AND visible_at > ?",
                source.path,
                now,
            )
            next_at = min([due or inf, *(lock.until for lock in locks.values())])
            await self._arrivals[source.path].wait(
                min((next_at - now) / SECOND, deadline - loop.time())
            )

    def _lock(self, source: Source, limit: int, now: int) -> list[Delivery]:
        locks, deliveries = self._locks[source.path], []
        until = now + _lock_duration(source)
        for row in self._database.run(
            f"SELECT {_COLUMNS} FROM messages WHERE source = ? AND visible_at <= ?"
            " AND sequence NOT IN (SELECT value FROM json_each(?))"
            " ORDER BY visible_at, sequence LIMIT ?",
            source.path,
            now,
            str([*locks]),
            limit,
        ):
            delivery = _delivery(source, row, is_locked=True)
            delivery.lock = locks[delivery.sequence] = _Lock(until, delivery.count)
            deliveries.append(delivery)
        return deliveries

    async def complete(self, delivery: Delivery) -> None:
        await self._unlock(delivery.source, [self._held(delivery)], self._delete)

    async def abandon(self, delivery: Delivery) -> None:
        await self._unlock(delivery.source, [self._held(delivery)], self._count_delivery)

    async def renew(self, delivery: Delivery) -> None:
        _, lock = self._held(delivery)
        lock.until = self._clock() + _lock_duration(delivery.source)

    def _held(self, delivery: Delivery) -> tuple[int, _Lock]:
        lock = self._locks[delivery.source.path].get(delivery.sequence)
        if lock is None or lock is not delivery.lock or not self._clock() < lock.until < inf:
            raise LockLost(f"message {delivery.sequence} is not locked by this receiver")
        return delivery.sequence, lock

    async def _unlock(
        self,
        source: Source,
        held: list[tuple[int, _Lock]],
        change: Callable[[Source, int, _Lock], None],
    ) -> None:
        """Until the change is stored, the locks neither expire nor serve anybody."""
        locks, ends = self._locks[source.path], [lock.until for _, lock in held]

        def release() -> None:
            for sequence, lock in held:
                if locks.get(sequence) is lock:
                    del locks[sequence]

        def work() -> None:
            for sequence, lock in held:
                # The change of a caller that gave up may have been stored all the same.
                if locks.get(sequence) is lock:
                    change(source, sequence, lock)
            self._database.when_stored(release)

        for _, lock in held:
            lock.until = inf
        try:
            await self._database.write(work)
        except BaseException:
            for (_, lock), until in zip(held, ends, strict=True):
                lock.until = until
            self._arrivals[source.path].fire()
            raise

    def _delete(self, source: Source, sequence: int, lock: _Lock) -> None:
        self._database.defer(_DELETE, (sequence,))

    def _count_delivery(self, source: Source, sequence: int, lock: _Lock) -> None:
        path, reason = source.path, None
        if isinstance(source, Queue) and lock.deliveries >= source.max_deliveries:
            path, reason = DeadLetters(source).path, "MaxDeliveryCountExceeded"
        self._database.run_apart(
            "UPDATE messages SET deliveries = ?, source = ?,"
            " dead_letter_reason = coalesce(?, dead_letter_reason) WHERE sequence = ?",
            lock.deliveries,
            path,
            reason,
            sequence,
        )
        self._announce(path)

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
        locks = self._locks[source.path]
        return [_delivery(source, row, is_locked=row[0] in locks) for row in rows]

    async def depth(self, queue: Queue) -> Depth:
        count = "SELECT count(*) FROM messages WHERE source ="
        ((total, scheduled, dead_letters),) = self._database.run(
            f"SELECT ({count} ?1), ({count} ?1 AND visible_at > ?2), ({count} ?3)",
            queue.path,
            self._clock(),
            DeadLetters(queue).path,
        )
        return Depth(total - scheduled, scheduled, dead_letters)


def _lock_duration(source: Source) -> int:
    queue = source if isinstance(source, Queue) else source.of
    return round(queue.lock_seconds * SECOND)


def _delivery(source: Source, row: Any, *, is_locked: bool) -> Delivery:
    sequence, enqueued_at, deliveries, reason, id, content_type, properties, body = row
    message = Message(id, body, orjson.loads(properties), content_type)
    return Delivery(message, source, sequence, enqueued_at, deliveries + is_locked, reason)
