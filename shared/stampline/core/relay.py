"""Publishing the events of committed records, as CloudEvents 1.0."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack

import orjson
from opentelemetry.trace import SpanKind

from stampline.core import sort_keys, telemetry
from stampline.core.backend import Backend
from stampline.core.clock import to_datetime
from stampline.core.entity import REACTIONS
from stampline.core.errors import Refused
from stampline.core.operation import FORMAT
from stampline.core.ports import Message, Write
from stampline.core.probe_entity import SendProbe, probes
from stampline.core.records import Record, events_of
from stampline.core.topology import BUSINESS, DATA, EVENTS, NOBODY, PROBES

log = logging.getLogger(__name__)

CONTENT_TYPE = "application/cloudevents+json"
PARKED = "parked"


def event_id(operation: str, index: int) -> str:
    return f"{operation}.{index}"


def cloud_events(record: Record) -> Iterator[Message]:
    audience: Mapping[str, str] = BUSINESS
    if record["entity"] == probes.name:
        audience = PROBES.matching if record["command"] == SendProbe.__name__ else NOBODY
    for index, (name, version, data) in enumerate(events_of(record)):
        id = event_id(record["id"], index)
        event = {
            "specversion": "1.0",
            "id": id,
            "source": f"/stampline/{record['entity']}",
            "type": name,
            "subject": record["entityId"],
            "time": to_datetime(record["acceptedAt"]),
            "datacontenttype": "application/json",
            "dataversion": version,
            "entity": record["entity"],
            "parentid": record["parentId"],
            "operation": record["id"],
            # A string, because CloudEvents integers have 32 bits.
            "position": str(record["position"]),
            "origin": record["origin"],
            "tenant": record["caller"].get("tenant"),
            "authid": record["caller"]["subject"],
            "format": FORMAT,
            "traceparent": record["traceparent"],
        }
        for optional in ("parentid", "tenant", "traceparent"):
            if event[optional] is None:
                del event[optional]
        routing = {"entity": record["entity"], "type": name, "origin": record["origin"]}
        attributes = orjson.dumps(event, option=orjson.OPT_UTC_Z)
        # Joined here, because what orjson returns keeps hold of a buffer of 8 KB or more.
        body = b'%b,"data":%b}' % (attributes[:-1], data.encode())
        yield Message(id, body, {**audience, **routing}, CONTENT_TYPE)


class Relay:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def publish(self, records: Iterable[Record]) -> None:
        """Every stamp publishes every stamp's events, so a lost stamp's need no takeover."""
        with ExitStack() as spans:
            outbox: list[tuple[Record, Message]] = []
            is_tracing = telemetry.is_tracing()
            for record in records:
                foreign = record["origin"] != self._backend.name
                if record["entity"] == REACTIONS or (record["entity"] == probes.name and foreign):
                    continue
                if is_tracing:
                    fields = telemetry.fields(record["id"], record["entity"], record["entityId"])
                    span = telemetry.span(
                        "publish", SpanKind.PRODUCER, record["traceparent"], fields
                    )
                    spans.enter_context(span)
                outbox += [(record, message) for message in cloud_events(record)]
            await self.send(EVENTS, outbox)

    async def send(self, destination: str, outbox: list[tuple[Record, Message]]) -> None:
        """A message that can never be sent is parked, so that it holds up no other."""
        if not outbox:
            return
        broker = self._backend.broker
        try:
            await broker.send(destination, [message for _, message in outbox])
        except Refused:
            for record, message in outbox:
                try:
                    await broker.send(destination, [message])
                except Refused as error:
                    await self._park(record, message, error)

    async def _park(self, record: Record, message: Message, error: Refused) -> None:
        log.error("Message %s of operation %s is parked: %s", message.id, record["id"], error)
        telemetry.parked.add(1)
        id = f"parked:{self._backend.name}:{message.id}"
        document = {
            "id": id,
            "partition": record["partition"],
            "kind": PARKED,
            "format": FORMAT,
            "rank": self._backend.clock(),
            "sort": {PARKED: sort_keys.join(self._backend.name, message.id)},
            "event": message.id,
            "operation": record["id"],
            "reason": str(error),
        }
        await self._backend.store.commit(DATA, record["partition"], [Write("upsert", document)])
