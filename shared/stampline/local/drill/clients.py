"""Clients: they send until they are accepted, ask what became of it, and note what they hear."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from stampline.core.errors import Unavailable
from stampline.core.intake import Submission
from stampline.core.status import Status, Ticket, status_of
from stampline.local.drill import plan
from stampline.local.drill.faults import Faults
from stampline.local.drill.instances import Site
from stampline.local.drill.ledger import Sent, Told
from stampline.local.drill.workload import Request, Workload

# The share of operations that are sent again: at once, later, and with other content.
_TWICE_AT_ONCE, _AGAIN_LATER, _REUSED = 0.04, 0.03, 0.02
_LATER_SECONDS = (2, 20, 200)
_POLLS = (0.15, 2, 20)


class Clients:
    def __init__(self, sites: Sequence[Site], workload: Workload, faults: Faults) -> None:
        self._sites = sites
        self._workload = workload
        self._loop, self._random, self._ledger = faults.loop, faults.random, faults.ledger

    async def run(self, operations: int) -> None:
        started = 0
        async with asyncio.TaskGroup() as tasks:
            while started < operations:
                wave, part = divmod(started * len(plan.WAVES) / operations, 1)
                start = plan.WAVES[int(wave)] + part * plan.WAVE_SECONDS
                await self._loop.pause(start - self._loop.now)
                spread = self._random.choice((0.005, 0.3))
                for request in self._workload.burst()[: operations - started]:
                    started += 1
                    tasks.create_task(self._operate(f"op{started}", request, spread, tasks))

    async def _operate(
        self, id: str, request: Request, spread: float, tasks: asyncio.TaskGroup
    ) -> None:
        random, ref = self._random, request.ref
        await self._loop.pause(spread * random.random())
        site, seen = random.choice(self._sites), None
        if request.conditional:
            with suppress(Unavailable):
                seen = await site.any_instance().request(lambda stamp: stamp.reads.get(ref))
        self._ledger.operations[id] = Sent(id, ref, seen.stored.state if seen else None)
        submission = Submission(
            ref, request.command, id, if_match=(seen.tag,) if seen else None, delay=request.delay
        )
        if random.random() < _TWICE_AT_ONCE:
            tasks.create_task(self._repeat(submission, 0))
        if random.random() < _AGAIN_LATER:
            tasks.create_task(self._repeat(submission, random.choice(_LATER_SECONDS)))
        if random.random() < _REUSED:
            other = replace(submission, command=self._workload.variant(request.command))
            tasks.create_task(self._repeat(other, random.choice((0, *_LATER_SECONDS))))
        await self._send(submission, site)

    async def _repeat(self, submission: Submission, within: float) -> None:
        await self._loop.pause(within * self._random.random())
        await self._send(submission, self._random.choice(self._sites))

    async def _send(self, submission: Submission, site: Site) -> None:
        while True:
            instance, start = site.any_instance(), self._loop.now
            with suppress(Unavailable):
                (envelope,) = await instance.request(lambda stamp: stamp.intake.accept(submission))
                break
            await self._loop.pause(self._random.random())
            site = self._random.choice(self._sites)
        content = self._ledger.operations[submission.operation].by_fingerprint[envelope.fingerprint]
        content.command = submission.command
        content.told.append(Told(self._loop.now, site.own.name, "Accepted"))
        # For a while after its own broker has failed, intake may pass it over.
        timings = plan.TIMINGS
        if start < instance.broker.failed_at + timings.breaker_open_for + timings.failover_after:
            content.kept_from.add(site.own.name)

        ticket = Ticket.of(envelope)
        for pause in _POLLS:
            await self._loop.pause(pause * (0.5 + self._random.random()))
            with suppress(Unavailable):
                status = await site.any_instance().request(
                    lambda stamp: status_of(stamp.backend, ticket), only_reads=True
                )
                content.told.append(Told(self._loop.now, site.own.name, answer_of(status)))
                if status.state != "Running":
                    return
            site = self._random.choice(self._sites)


def answer_of(status: Status) -> str:
    return status.error["code"] if status.error else status.state
