"""Deciding a group of operations on one partition, and the single batch that results."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from stampline.core import records, tallies
from stampline.core.checkpoints import Checkpoints
from stampline.core.entity import Entity, Ref
from stampline.core.errors import Conflict, Rejected, TargetMissing, Unavailable
from stampline.core.fold import Fold, content_tag
from stampline.core.journal import fold_on, whole_fold
from stampline.core.model import Deletion, Event
from stampline.core.operation import Operation, made_up_id
from stampline.core.ports import Document, Store, Write
from stampline.core.records import Record, journal_of
from stampline.core.saving import own_fields, save
from stampline.core.tallies import Share
from stampline.core.topology import DATA


@dataclass(slots=True)
class _Subject:
    """One entity, while the transaction works on it."""

    fold: Fold
    added: list[Record] = field(default_factory=list)
    # Some of `added` belong before the end of `fold`, which does not hold them yet.
    late: bool = False
    checkpoints: Checkpoints | None = None
    consulted: bool = False


class Transaction:
    def __init__(
        self, store: Store, partition: str, read: Collection[str], documents: Mapping[str, Document]
    ) -> None:
        """`documents` is what the store held of the ids that were `read`. Any other is taken to be
        absent. The batch fails if either is not so.
        """
        self._read = read
        self._store = store
        self._partition = partition
        self._documents = documents
        self._subjects: dict[Ref, _Subject] = {}
        self.records: dict[str, Record] = {}
        self._shares: dict[Entity[Any], Share] = {}

    @staticmethod
    def documents_for(operation: Operation, region: str, *, optimistic: bool) -> list[str]:
        """An optimist looks neither for an earlier record nor for an entity that is likely new."""
        ref = operation.ref
        ids = [] if optimistic and _likely_new(operation) else [ref.document_id]
        if parent := ref.parent:
            ids.append(parent.document_id)
        if ref.entity.tallies:
            ids.append(tallies.share_id(ref.entity, region))
        return ids if optimistic else [*ids, operation.envelope.operation]

    async def decide(self, operation: Operation, *, may_wait: bool) -> None:
        """Adds the operation's record to the batch, unless it already has one."""
        id = operation.envelope.operation
        if id in self.records or id in self._documents:
            return
        try:
            record = await self._apply(operation)
        except Rejected as why:
            record = records.rejected(operation.envelope, self._store.region, why)
        except TargetMissing as missing:
            if may_wait:
                raise
            not_found = Rejected("NotFound", str(missing), http_status=404)
            record = records.rejected(operation.envelope, self._store.region, not_found)
        self.records[id] = record

    async def _apply(self, operation: Operation) -> Record:
        ref, envelope = operation.ref, operation.envelope
        if parent := ref.parent:
            _require(self._subject(parent).fold, may_be_absent=False)
        subject = self._subject(ref)
        if subject.fold.deleted_by == envelope.operation:
            return await self._delete_again(operation)
        if subject.fold.outdated or not _by_acceptance(operation):
            await self._catch_up(subject)
        fold = subject.fold
        _require(fold, may_be_absent=operation.decider.creates and not envelope.if_match)
        subject.consulted = True
        record = _decided(operation, fold, self._store.region)
        if record["events"]:
            subject.added.append(record)
            if record["position"] > fold.position:
                self._append(fold, record)
            else:
                subject.late = True
        return record

    async def _delete_again(self, operation: Operation) -> Record:
        """Another region's deletion has arrived without its record, which may never follow."""
        ref, id = operation.ref, operation.envelope.operation
        if (await self._store.read(DATA, self._partition, [id])).documents:
            raise Conflict("the operation has a record")
        fold = await whole_fold(self._store, ref)
        _require(fold, may_be_absent=False)
        record = _decided(operation, fold, self._store.region)
        if record["events"]:
            self._append(fold, record)
        return record

    def _append(self, fold: Fold, record: Record) -> None:
        entity, before = fold.ref.entity, fold.state
        if fold.count == 0:
            record["created"] = True
        fold.add(record)
        if not fold.complete:
            raise TypeError(f"the first event of a {entity.name} must evolve from None")
        if entity.tallies:
            change = tallies.plus(
                tallies.counted(entity, fold.state), tallies.counted(entity, before), -1
            )
            record["counts"] = tallies.encode(change)
            if entity not in self._shares:
                stored = self._documents.get(tallies.share_id(entity, self._store.region))
                self._shares[entity] = Share.of(stored)
            self._shares[entity].add(record)

    def _subject(self, ref: Ref) -> _Subject:
        if ref not in self._subjects:
            self._subjects[ref] = _Subject(Fold(ref, self._documents.get(ref.document_id)))
        return self._subjects[ref]

    async def _catch_up(self, subject: _Subject) -> None:
        """Refolds once for all the late records so far, or for a new version of the state."""
        if not (subject.late or subject.fold.outdated):
            return
        ref = subject.fold.ref
        if subject.checkpoints is None:
            stored = None
            if Checkpoints.may_exist(subject.fold.count) or self._is_contested(ref):
                id = Checkpoints.id_for(self._store.region, ref.address)
                stored = (await self._store.read(DATA, self._partition, [id])).documents.get(id)
            subject.checkpoints = self._checkpoints(ref, stored)
        since = min((record["position"] for record in subject.added), default=0)
        fold = Fold(ref, subject.checkpoints.rewind(since, ref.entity.state.schema_version))
        await fold_on(
            self._store, journal_of(ref), fold, subject.checkpoints, pending=subject.added
        )
        if not fold.complete:
            raise Unavailable(f"the creation of this {ref.entity.name} is still replicating")
        subject.fold, subject.late = fold, False

    def _checkpoints(self, ref: Ref, stored: Document | None) -> Checkpoints:
        return Checkpoints(
            self._store.region, ref.address, stored, contested=self._is_contested(ref)
        )

    def _is_contested(self, ref: Ref) -> bool:
        return ref.entity.any_region and self._store.replicated

    async def writes(self, stamp: str, now: int) -> list[Write]:
        writes = [Write("create", record) for record in self.records.values()]
        region = self._store.region
        changed: list[Document] = []
        for ref, subject in self._subjects.items():
            if subject.added:
                await self._catch_up(subject)
                changed.append(subject.fold.document(stamp, region, now))
                writes += subject.checkpoints.writes(now) if subject.checkpoints else []
            elif subject.consulted:
                writes += self._unchanged(ref)
        for entity, share in self._shares.items():
            changed.append(share.document(entity, self._partition, region, now))
        return writes + [save(each, self._documents.get(each["id"])) for each in changed]

    def _unchanged(self, ref: Ref) -> list[Write]:
        """Writes that change nothing, but fail if a rejection was decided on a stale read."""
        if document := self._documents.get(ref.document_id):
            return [save(own_fields(document), document)]
        if self._is_contested(ref):
            # The delete would beat a creation in another region, and no feed would show it.
            if ref.document_id not in self._read:
                raise Conflict("only a read can tell that the entity is absent")
            return []
        absent = {"id": ref.document_id, "partition": self._partition}
        return [Write("create", absent), Write("delete", absent)]


def _likely_new(operation: Operation) -> bool:
    ref, envelope = operation.ref, operation.envelope
    return (
        operation.decider.creates
        and envelope.if_match is None
        and (ref.parent_id is None or ref.id == made_up_id(envelope.operation))
    )


def _by_acceptance(operation: Operation) -> bool:
    return operation.decider.last_accepted_wins and operation.envelope.if_match is None


def _require(fold: Fold, *, may_be_absent: bool) -> None:
    entity = fold.ref.entity
    if fold.deleted:
        raise Rejected("Deleted", f"The {entity.name} has been deleted.", http_status=410)
    if not (may_be_absent or entity.initial or fold.outdated or fold.complete):
        raise TargetMissing(f"There is no {entity.name} {fold.ref.id}.")


def _decided(operation: Operation, fold: Fold, region: str) -> Record:
    entity, envelope = operation.ref.entity, operation.envelope
    if envelope.if_match and not {"*", content_tag(fold.content())} & {*envelope.if_match}:
        message = f"The {entity.name} has changed since it was read."
        raise Rejected("PreconditionFailed", message, http_status=412)
    events = _checked(
        operation.decider.function(
            fold.state or entity.initial,
            operation.command,
            *[envelope.caller] * operation.decider.takes_caller,
        ),
        entity,
    )
    position = envelope.accepted_at
    if not _by_acceptance(operation) or records.deletes(events):
        position = max(position, fold.position + 1)
    return records.applied(operation, region, position, events)


def _checked(decided: Event | Iterable[Event] | None, entity: Entity[Any]) -> list[Event]:
    events = [decided] if isinstance(decided, Event) else list(decided or ())
    for event in events:
        if type(event).__name__ not in entity.evolvers and not isinstance(event, Deletion):
            raise TypeError(f"{entity.name}: no function evolves {type(event).__name__}")
    return events
