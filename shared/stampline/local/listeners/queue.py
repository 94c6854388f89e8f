"""The Service Bus trigger: returning completes the message, and raising abandons it."""

import asyncio
import logging
from collections.abc import Mapping
from itertools import count
from typing import Any

from azure.functions.servicebus import ServiceBusMessage

from stampline.core.errors import DeadLetter, LockLost, Unavailable
from stampline.core.ports import Broker, Delivery
from stampline.core.topology import Queue
from stampline.local.faults import Fault, Faults
from stampline.local.functions import Function, seconds_in

log = logging.getLogger(__name__)

_PAUSE = 0.2


class QueueListener:
    def __init__(
        self,
        function: Function,
        queue: Queue,
        broker: Broker,
        faults: Faults,
        options: Mapping[str, Any],
    ) -> None:
        """`options` is the `serviceBus` section of host.json."""
        self._function = function
        self._queue = queue
        self._broker = broker
        self._faults = faults
        self._concurrency: int = options.get("maxConcurrentCalls", 16)
        self._renew_for = seconds_in(options.get("maxAutoLockRenewalDuration", "00:05:00"))
        # Each delivery whose function is running, with the time at which it was received.
        self._held: dict[int, tuple[Delivery, float]] = {}
        self._unsettled = 0
        self._has_room = asyncio.Event()

    async def run(self) -> None:
        now, numbers = asyncio.get_running_loop().time, count()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._renew_locks())
            while True:
                await self._faults.until_clear(Fault.CONSUMER_STOPPED)
                for delivery in await self._receive():
                    number = next(numbers)
                    self._held[number] = (delivery, now())
                    self._unsettled += 1
                    tasks.create_task(self._deliver(number, delivery))

    @property
    def _room(self) -> int:
        """The next messages are worked on while the last are being settled, but no more."""
        return min(self._concurrency - len(self._held), 2 * self._concurrency - self._unsettled)

    async def _receive(self) -> list[Delivery]:
        # Taking no more than can be worked on is what keeps memory flat under a backlog.
        while self._room <= 0:
            self._has_room.clear()
            await self._has_room.wait()
        try:
            return await self._broker.receive(self._queue, self._room, 5)
        except Unavailable:
            await asyncio.sleep(_PAUSE)
            return []

    async def _deliver(self, number: int, delivery: Delivery) -> None:
        # The fault may have been set while the receive was already waiting.
        if self._faults.active:
            await self._faults.until_clear(Fault.CONSUMER_STOPPED)
        message = delivery.message
        settle = self._broker.abandon
        try:
            await self._function.invoke(
                ServiceBusMessage(
                    body=message.body,
                    message_id=message.id,
                    content_type=message.content_type,
                    delivery_count=delivery.count,
                    sequence_number=delivery.sequence,
                    application_properties=dict(message.properties),
                    user_properties=dict(message.properties),
                )
            )
            settle = self._broker.complete
        except DeadLetter:
            pass  # The consumer has logged why.
        except Exception:
            log.exception("%s failed", self._function.name)
        del self._held[number]
        self._has_room.set()
        while True:
            try:
                await settle(delivery)
            except LockLost:
                pass
            except Unavailable:
                await asyncio.sleep(_PAUSE)
                continue
            self._unsettled -= 1
            self._has_room.set()
            return

    async def _renew_locks(self) -> None:
        pause = self._queue.lock_seconds / 3
        while True:
            await asyncio.sleep(pause)
            now = asyncio.get_running_loop().time()
            renewals = [
                self._broker.renew(held)
                for held, since in self._held.values()
                # A new lock lasts until the next round, and a renewal holds up receiving.
                if pause / 2 < now - since < self._renew_for
            ]
            await asyncio.gather(*renewals, return_exceptions=True)
