"""Scheduling checks on the stamp's own queue, and carrying them out when they come back.

The queue gives checks their delay, keeps them through a crash and spreads them over instances.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from stampline.core import erasure, tallies, telemetry
from stampline.core.backend import Backend
from stampline.core.checkpoints import Checkpoints
from stampline.core.clock import SECOND
from stampline.core.counters import Counters
from stampline.core.entity import Entity, Ref
from stampline.core.errors import Conflict, NewerFormat, Unavailable
from stampline.core.fold import is_deleted
from stampline.core.healing.checks import CHECKS_PER_MESSAGE, Check, Look, checks_for
from stampline.core.healing.entities import check_entity
from stampline.core.healing.shares import check_shares
from stampline.core.holding import Hold
from stampline.core.operation import FORMAT
from stampline.core.ports import Document, Message
from stampline.core.topology import CHECKS, DATA

log = logging.getLogger(__name__)


class _Body(BaseModel):
    format: int
    checks: list[Check]


class Healer:
    def __init__(
        self, backend: Backend, entities: Mapping[str, Entity[Any]], counters: Counters
    ) -> None:
        self._backend = backend
        self._entities = entities
        self._counters = counters

    async def schedule(self, changed: Iterable[Document]) -> None:
        if checks := sorted(checks_for(changed), key=lambda check: check.address):
            messages = self._messages(checks, self._backend.timings.check_delay)
            await self._backend.broker.send(CHECKS.name, messages)

    async def consume(self, message: Message) -> None:
        """Returns when every check is done, or has been sent again for later."""
        by_partition: defaultdict[str, list[Check]] = defaultdict(list)
        for check in _Body.model_validate_json(message.body).checks:
            by_partition[check.partition].append(check)
        looks = [self._check_partition(checks) for checks in by_partition.values()]
        left = [await looks[0]] if len(looks) == 1 else await asyncio.gather(*looks)
        timings = self._backend.timings
        again = [check for checks in left for check in checks if check.waited < timings.patience]
        if again:
            # The delay doubles, so a long wait costs only a few looks.
            waited = min(check.waited for check in again)
            delay = min(max(waited, timings.quiet_period), timings.replication_patience / 2)
            later = [replace(check, waited=check.waited + delay) for check in again]
            hold, messages = Hold(self._backend), self._messages(later, delay)
            while not await hold.sent(CHECKS, messages):
                continue

    def _messages(self, checks: Sequence[Check], delay: float) -> list[Message]:
        due, size = self._backend.clock() + round(delay * SECOND), CHECKS_PER_MESSAGE
        return [
            Message(
                self._backend.new_id(),
                to_json({"format": FORMAT, "checks": checks[start : start + size]}),
                deliver_at=due,
            )
            for start in range(0, len(checks), size)
        ]

    async def _check_partition(self, checks: list[Check]) -> list[Check]:
        """Gives the checks that need another look. One read serves them all."""
        store, partition = self._backend.store, checks[0].partition
        try:
            refs = [self._ref(check) for check in checks]
            ids = {id: None for ref in refs for id in _documents_for(ref, store.region)}
            documents = (await store.read(DATA, partition, list(ids))).documents
        except Unavailable:
            return checks
        left = []
        for check, ref in zip(checks, refs, strict=True):
            look = Look(check, self._backend.timings)
            try:
                await self._look(look, ref, documents)
            except (Conflict, Unavailable):
                left.append(check)
            except Exception as error:
                bug = telemetry.without_message(error)
                log.error("Cannot check the %s %s: %s", check.entity, check.id or "tally", bug)
                left.append(check)
            else:
                if look.lagging or look.mismatches:
                    left.append(
                        check if look.lagging else replace(check, mismatches=look.mismatches)
                    )
        return left

    async def _look(self, look: Look, ref: Ref, documents: Mapping[str, Document]) -> None:
        backend = self._backend
        parent = documents.get(ref.parent.document_id) if ref.parent else None
        deleted = parent if is_deleted(parent) else documents.get(ref.document_id)
        if deleted and is_deleted(deleted) and erasure.is_due(backend, deleted):
            # Erased records get no check, so any record here has brought text back.
            writes = [erasure.again(deleted)] if look.check.records and ref.id else []
        elif is_deleted(parent):
            writes = []
        elif ref.id:
            writes = await check_entity(backend, ref, look, documents)
        else:
            writes = await check_shares(backend, ref.entity, look, documents)
        if writes:
            await backend.store.commit(DATA, ref.partition, writes)
        if look.heals:
            self._counters.add("heals", look.heals)

    def _ref(self, check: Check) -> Ref:
        entity = self._entities.get(check.entity)
        if entity is None:
            raise NewerFormat(f"there is no entity {check.entity!r} in this release")
        return Ref.within(check.partition, entity, check.id)


def _documents_for(ref: Ref, region: str) -> list[str]:
    ids = [Checkpoints.id_for(region, ref.address)]
    if parent := ref.parent:
        ids.append(parent.document_id)
    if ref.id:
        ids.append(ref.document_id)
        ids += [tallies.share_id(ref.entity, region)] if ref.entity.tallies else []
    return ids
