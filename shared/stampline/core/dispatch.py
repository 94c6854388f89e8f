"""Getting commands into a broker: the stamp's own, with a peer's as mirror and stand-in."""

import asyncio
import sys
from collections.abc import Awaitable, Sequence
from contextlib import suppress

from stampline.core.backend import Backend
from stampline.core.clock import SECOND
from stampline.core.counters import Counters
from stampline.core.errors import Refused, Unavailable
from stampline.core.group_commit import GroupCommit
from stampline.core.ports import MAX_MESSAGE_BYTES, Broker, Message
from stampline.core.topology import COMMANDS

# The property of a mirrored copy, which the consumer expects to be a duplicate.
MIRROR = "stamplineMirror"

_FAILURES_TO_OPEN = 3
_CALLS_PER_GROUP = 100
# This leaves room for the broker's framing, and for the properties of a mirror or a retry.
_LARGEST = MAX_MESSAGE_BYTES - 2 * 1024


class Dispatcher:
    def __init__(self, backend: Backend, counters: Counters) -> None:
        self._backend = backend
        self._counters = counters
        # The circuit breaker of the stamp's own broker. The mirror has none: while one stayed
        # open, commands would go unmirrored although the peer was back.
        self._failures = 0
        self._passed_over_until = 0.0
        self._on_trial_until = 0.0
        # With no limit on lanes nobody waits in line, where the deadlines would not yet count.
        self._groups = GroupCommit(self._flush, limit=_CALLS_PER_GROUP, lanes=sys.maxsize)

    def send(self, messages: Sequence[Message]) -> Awaitable[None]:
        """Calls that arrive together share their deadlines, their failover and their mirror."""
        for message in messages:
            if len(message.body) > _LARGEST:
                # Here, because a broker would refuse the whole group.
                raise Refused(f"a command has at most {_LARGEST} bytes")
        return self._groups.submit(None, messages)

    async def _flush(self, _: None, calls: list[Sequence[Message]]) -> Sequence[None]:
        await self._send([message for call in calls for message in call])
        return [None] * len(calls)

    async def _send(self, messages: Sequence[Message]) -> None:
        backend, timings = self._backend, self._backend.timings
        if backend.peer is None:
            await send_within(timings.accept_deadline, backend.broker, messages)
            return
        if self._passes_over_own_broker():
            may_be_back = asyncio.get_running_loop().time() < self._on_trial_until
            # If the peer fails as well, the own broker is the only hope, and may be back.
            with suppress(Unavailable):
                await self._fail_over(backend.peer, messages)
                if may_be_back:
                    # Otherwise, long after an outage, this command would still have only one copy.
                    await self._mirror(backend.broker, messages)
                return
        mirroring = asyncio.create_task(self._mirror(backend.peer, messages))
        try:
            await send_within(timings.failover_after, backend.broker, messages)
        except Unavailable:
            self._failures += 1
            self._passed_over_until = asyncio.get_running_loop().time() + timings.breaker_open_for
            await self._fail_over(backend.peer, messages)
            return
        else:
            self._failures = 0
        finally:
            mirrored = await mirroring
        if not mirrored:
            self._counters.add("missed_mirrors", len(messages))

    def _passes_over_own_broker(self) -> bool:
        if self._failures < _FAILURES_TO_OPEN:
            return False
        now = asyncio.get_running_loop().time()
        if now < self._passed_over_until:
            return True
        # This one group finds out whether it is back.
        self._passed_over_until = now + self._backend.timings.breaker_open_for
        self._on_trial_until = now + self._backend.timings.failover_after
        return False

    async def _fail_over(self, peer: Broker, messages: Sequence[Message]) -> None:
        timings = self._backend.timings
        await send_within(timings.accept_deadline - timings.failover_after, peer, messages)
        self._counters.add("failovers", len(messages))

    async def _mirror(self, broker: Broker, messages: Sequence[Message]) -> bool:
        backend = self._backend
        now, delay = backend.clock(), round(backend.timings.mirror_delay * SECOND)
        copies = [
            Message(
                backend.new_id(),
                message.body,
                {MIRROR: backend.name},
                deliver_at=(message.deliver_at or now) + delay,
            )
            for message in messages
        ]
        try:
            await send_within(backend.timings.mirror_deadline, broker, copies)
        except Unavailable:
            return False
        return True


async def send_within(seconds: float, broker: Broker, messages: Sequence[Message]) -> None:
    try:
        async with asyncio.timeout(seconds):
            await broker.send(COMMANDS.name, messages)
    except TimeoutError:
        raise Unavailable("the broker did not answer in time") from None
