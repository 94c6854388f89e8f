"""The broker in memory."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import inf

from stampline.adapters.limits import check_messages
from stampline.core.clock import SECOND, Clock, system_clock
from stampline.core.errors import LockLost, Unavailable
from stampline.core.ports import MAX_PEEK, Delivery, Depth, Message
from stampline.core.topology import DeadLetters, Queue, Source, Subscription


@dataclass(slots=True)
class _Held:
    message: Message
    sequence: int
    enqueued_at: int
    deliveries: int = 0
    dead_letter_reason: str | None = None
    # The timer that ends the lock. The number of deliveries serves as the lock's token.
    expiry: asyncio.TimerHandle | None = None

    def delivery(self, source: Source, lock: int | None) -> Delivery:
        reason = self.dead_letter_reason
        return Delivery(
            self.message, source, self.sequence, self.enqueued_at, self.deliveries, reason, lock
        )


@dataclass(slots=True)
class _Line:
    held: dict[int, _Held] = field(default_factory=dict)
    ready: deque[_Held] = field(default_factory=deque)
    receivers: deque[asyncio.Future[None]] = field(default_factory=deque)

    def offer(self, held: _Held) -> None:
        self.ready.append(held)
        self.wake_a_receiver()

    def wake_a_receiver(self) -> None:
        while self.receivers:
            if not (receiver := self.receivers.popleft()).done():
                receiver.set_result(None)
                return


class MemoryBroker:
    def __init__(self, queues: Iterable[Queue], clock: Clock = system_clock) -> None:
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._sequence = count(1)
        self._lines: defaultdict[str, _Line] = defaultdict(_Line)
        self._fed_by: defaultdict[str, list[Queue]] = defaultdict(list)
        for queue in queues:
            destination = queue.topic if isinstance(queue, Subscription) else queue.name
            self._fed_by[destination].append(queue)

    async def send(self, destination: str, messages: Sequence[Message]) -> None:
        check_messages(messages)
        if destination not in self._fed_by:
            raise Unavailable(f"there is no queue or topic named {destination}")
        now = self._clock()
        for queue in self._fed_by[destination]:
            line = self._lines[queue.path]
            matching = queue.matching.items() if isinstance(queue, Subscription) else None
            for message in messages:
                if matching and not matching <= message.properties.items():
                    continue
                held = _Held(message, next(self._sequence), max(now, message.deliver_at or 0))
                line.held[held.sequence] = held
                if held.enqueued_at > now:
                    self._loop.call_later((held.enqueued_at - now) / SECOND, line.offer, held)
                else:
                    line.offer(held)

    async def receive(self, source: Source, limit: int, wait: float) -> list[Delivery]:
        line, deadline = self._lines[source.path], self._loop.time() + wait
        while not line.ready and self._loop.time() < deadline:
            line.receivers.append(arrival := self._loop.create_future())
            timer = self._loop.call_at(deadline, _wake, arrival) if wait < inf else None
            await arrival
            if timer:
                timer.cancel()
        deliveries = []
        for _ in range(min(limit, len(line.ready))):
            held = line.ready.popleft()
            held.deliveries += 1
            self._lock(source, held)
            deliveries.append(held.delivery(source, held.deliveries))
        if line.ready:
            line.wake_a_receiver()
        return deliveries

    async def complete(self, delivery: Delivery) -> None:
        del self._lines[delivery.source.path].held[self._unlock(delivery).sequence]

    async def abandon(self, delivery: Delivery) -> None:
        self._offer_again(delivery.source, self._unlock(delivery))

    async def renew(self, delivery: Delivery) -> None:
        self._lock(delivery.source, self._unlock(delivery))

    async def peek(self, source: Source, start: int, limit: int) -> list[Delivery]:
        held = self._lines[source.path].held
        page = sorted(sequence for sequence in held if sequence >= start)[: min(limit, MAX_PEEK)]
        return [held[sequence].delivery(source, None) for sequence in page]

    async def depth(self, queue: Queue) -> Depth:
        held, now = self._lines[queue.path].held.values(), self._clock()
        scheduled = sum(each.enqueued_at > now for each in held)
        dead_letters = len(self._lines[DeadLetters(queue).path].held)
        return Depth(len(held) - scheduled, scheduled, dead_letters)

    def next_due(self, queue: Queue) -> int | None:
        """When its earliest message is or was due."""
        return min(
            (each.enqueued_at for each in self._lines[queue.path].held.values()), default=None
        )

    def _lock(self, source: Source, held: _Held) -> None:
        seconds = (source if isinstance(source, Queue) else source.of).lock_seconds
        held.expiry = self._loop.call_at(
            self._loop.time() + seconds, self._offer_again, source, held
        )

    def _unlock(self, delivery: Delivery) -> _Held:
        held = self._lines[delivery.source.path].held.get(delivery.sequence)
        if held is None or held.expiry is None or held.deliveries != delivery.lock:
            raise LockLost(f"message {delivery.sequence} is not locked by this receiver")
        held.expiry.cancel()
        held.expiry = None
        return held

    def _offer_again(self, source: Source, held: _Held) -> None:
        held.expiry = None
        line = self._lines[source.path]
        if isinstance(source, Queue) and held.deliveries >= source.max_deliveries:
            del line.held[held.sequence]
            held.dead_letter_reason = "MaxDeliveryCountExceeded"
            line = self._lines[DeadLetters(source).path]
            line.held[held.sequence] = held
        line.offer(held)


def _wake(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
