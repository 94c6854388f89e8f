"""Applying operations exactly once, with one commit for all that wait on a partition."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from typing import NamedTuple

from stampline.core import telemetry
from stampline.core.backend import Backend
from stampline.core.clock import SECOND
from stampline.core.errors import Conflict, NewerFormat, TargetMissing, Unavailable
from stampline.core.group_commit import GroupCommit
from stampline.core.operation import Operation
from stampline.core.ports import Store
from stampline.core.records import Record
from stampline.core.topology import DATA
from stampline.core.transaction import Transaction

log = logging.getLogger(__name__)

# Each operation writes a record and at most one entity; the rest of the 100 is for tallies.
_GROUP_LIMIT = 48
_CONFLICT_ATTEMPTS = 8


class _Job(NamedTuple):
    operation: Operation
    may_wait: bool
    likely_duplicate: bool


class _Where(NamedTuple):
    store: Store
    partition: str


_Result = Exception | None


class Processor:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._groups: GroupCommit[_Where, _Job, None] = GroupCommit(self._flush, limit=_GROUP_LIMIT)

    async def process(
        self, operation: Operation, *, may_wait: bool = True, likely_duplicate: bool = False
    ) -> None:
        """Returns once the operation has a record, from this call or an earlier one.

        If its target is not there, this raises `TargetMissing` while `may_wait`, and otherwise
        records a rejection.
        """
        job = _Job(operation, may_wait, likely_duplicate)
        await self._groups.submit(
            _Where(self._backend.store_for(operation.ref.entity), operation.ref.partition), job
        )

    async def _flush(self, where: _Where, jobs: list[_Job]) -> Sequence[_Result]:
        try:
            return await self._commit(where, jobs)
        except Exception as error:
            if isinstance(error, Unavailable) and not isinstance(error, NewerFormat):
                raise
            if len(jobs) == 1:
                return [error]
        # A bug in one handler, or a batch past the store's limits, must not fail the others.
        half = len(jobs) // 2
        return [
            *await self._flush(where, jobs[:half]),
            *await self._flush(where, jobs[half:]),
        ]

    async def _commit(self, where: _Where, jobs: list[_Job]) -> Sequence[_Result]:
        if not any(job.likely_duplicate for job in jobs):
            try:
                return await self._attempt(where, jobs, optimistic=True)
            except Unavailable:
                raise
            except Exception:
                pass  # Anything but plain success may only mean that the operation is a duplicate.
        for attempt in range(_CONFLICT_ATTEMPTS):
            try:
                return await self._attempt(where, jobs, optimistic=False)
            except Conflict:
                await asyncio.sleep(self._backend.random.uniform(0, 0.002 * 2**attempt))
        raise Unavailable("other writers keep changing this partition")

    async def _attempt(
        self, where: _Where, jobs: list[_Job], *, optimistic: bool
    ) -> Sequence[_Result]:
        store, partition = where.store, where.partition
        operations = [job.operation for job in jobs]
        ids = {
            id: None
            for each in operations
            for id in Transaction.documents_for(each, store.region, optimistic=optimistic)
        }
        documents = (await store.read(DATA, partition, [*ids])).documents if ids else {}
        transaction = Transaction(store, partition, ids, documents)

        results: list[_Result] = [None] * len(jobs)
        for index in sorted(range(len(jobs)), key=lambda at: operations[at].envelope.accepted_at):
            try:
                await transaction.decide(operations[index], may_wait=jobs[index].may_wait)
            except TargetMissing as missing:
                # Its traceback would hold this frame, which holds it, until a collection.
                results[index] = missing.with_traceback(None)
        writes = await transaction.writes(self._backend.name, self._backend.clock())
        records = transaction.records.values()
        # Freed now, its memory serves the next command while the processor's cache still has it.
        del transaction
        if writes:
            await store.commit(DATA, partition, writes)
        self._measure(records, results.count(None))
        return results

    def _measure(self, committed: Collection[Record], settled: int) -> None:
        if settled > len(committed):
            telemetry.duplicates.add(settled - len(committed))
        now = self._backend.clock()
        for record in committed:
            about = {"entity": record["entity"]}
            if error := record.get("error"):
                telemetry.rejections.add(1, {**about, "code": error["code"]})
                fields = telemetry.fields(record["id"], record["entity"], record["entityId"])
                log.info("Operation %s was rejected: %s", record["id"], error["code"], extra=fields)
            else:
                telemetry.accept_to_apply.record(max(0, now - record["acceptedAt"]) / SECOND, about)
