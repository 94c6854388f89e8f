"""An operation is one accepted command. On the queue it travels as an envelope."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, ValidationError

from stampline.core import telemetry, versions
from stampline.core.callers import ID_PATTERN, Caller, partition_of
from stampline.core.clock import SECOND
from stampline.core.entity import Decider, Entity, Ref
from stampline.core.errors import NewerFormat, Undecodable
from stampline.core.hashing import derived_id
from stampline.core.model import Command, Model

# The version of every stored document and queued message.
FORMAT = 1

# Ranks have room for acceptance times from 2020 to 2089.
EARLIEST = 1_577_836_800 * SECOND
TIME_SPAN = 2_200_000_000 * SECOND

Id = Annotated[str, Field(pattern=ID_PATTERN)]


class _Versioned(Model):
    format: Annotated[int, Field(ge=1)]


class Envelope(_Versioned):
    """The body of a command's message. Retries and resubmissions carry it unchanged."""

    operation: Id
    entity: str
    entity_id: Id
    parent_id: Id | None = None
    command: str
    version: Annotated[int, Field(ge=1)] = 1
    data: dict[str, Any]
    # The entity's content tag must be one of these; "*" stands for any.
    if_match: tuple[str, ...] | None = None
    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    accepted_at: Annotated[int, Field(gt=EARLIEST, lt=EARLIEST + TIME_SPAN)]
    origin: str
    caller: Caller
    traceparent: str | None = None

    @property
    def partition(self) -> str:
        return partition_of(self.caller.tenant, self.parent_id or self.entity_id)

    @property
    def fields(self) -> dict[str, str]:
        return telemetry.fields(self.operation, self.entity, self.entity_id)

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)

    @classmethod
    def decode(cls, body: bytes) -> "Envelope":
        try:
            try:
                envelope: Envelope = cls.__pydantic_validator__.validate_json(body)
            except ValidationError:
                # A later format may have other fields altogether.
                check_format(_Versioned.model_validate_json(body).format)
                raise
        except ValidationError as error:
            raise Undecodable(_summary(error)) from None
        check_format(envelope.format)
        return envelope


@dataclass(slots=True)
class Operation:
    """An envelope whose entity and command this release knows."""

    envelope: Envelope
    ref: Ref
    decider: Decider
    command: Command

    @classmethod
    def open(cls, envelope: Envelope, entities: Mapping[str, Entity[Any]]) -> "Operation":
        entity = entities.get(envelope.entity)
        decider = entity.deciders.get(envelope.command) if entity else None
        if entity is None or decider is None:
            # In a rolling deployment, a newer instance accepts commands that this one lacks.
            raise NewerFormat(f"no function decides {envelope.command!r} of {envelope.entity!r}")
        try:
            ref = Ref(
                entity, envelope.entity_id, envelope.parent_id, envelope.caller.tenant
            ).checked()
            return cls(
                envelope,
                ref,
                decider,
                versions.load(decider.command, envelope.data, envelope.version),
            )
        except ValidationError as error:
            raise Undecodable(_summary(error)) from None
        except ValueError as error:
            raise Undecodable(str(error)) from None


def made_up_id(operation: str) -> str:
    """The id of the entity that an operation creates, if its caller chose none."""
    return derived_id("entity", operation)


def check_format(version: int) -> None:
    if version > FORMAT:
        raise NewerFormat(f"format {version} is newer than this release's format {FORMAT}")


def _summary(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}"
        for problem in error.errors()[:3]
    )
