"""An event is on every surviving topic if and only if its change was committed, under one id."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from functools import cache
from typing import NamedTuple

import orjson

from stampline.core.entity import REACTIONS
from stampline.core.ports import MAX_PEEK, Document
from stampline.local.drill import plan
from stampline.local.drill.checker.evidence import Evidence, is_applied
from stampline.local.drill.ledger import Violation
from stampline.local.drill.network import Region
from stampline.local.drill.workload import event_lines


class Published(NamedTuple):
    operation: str
    id: str
    subject: str
    type: str
    data: str


def _published(body: bytes) -> Published:
    event = orjson.loads(body)
    data = orjson.dumps(event["data"]).decode()
    return Published(event["operation"], event["id"], event["subject"], event["type"], data)


async def _topic_of(stamp: Region) -> list[bytes]:
    bodies, start = [], 0
    while page := await stamp.broker.peek(plan.SUBSCRIBER, start, MAX_PEEK):
        start = page[-1].sequence + 1
        bodies += [delivery.message.body for delivery in page]
    return bodies


async def check_events(evidence: Evidence) -> AsyncIterator[Violation]:
    # Where two regions applied one operation, the copy that lost may have been published as well.
    required: set[Published] = set()
    committed: Counter[Published] = Counter()
    for id, record in evidence.records.items():
        for copy in (
            evidence.copies[id] if is_applied(record) and record["entity"] != REACTIONS else ()
        ):
            events = [*_events_in(copy)]
            committed.update(events)
            required.update(events if copy["hash"] == record["hash"] else ())
    # Most events are the same on every topic.
    parsed = cache(_published)
    for stamp in evidence.stamps:
        published = Counter(map(parsed, await _topic_of(stamp)))
        evidence.repeated_events += (published - committed).total()
        for rule, verb, wrong in (
            ("a committed change is published", "lacks", required - published.keys()),
            ("only a committed change is published", "has", published.keys() - committed.keys()),
        ):
            for event in sorted(wrong):
                detail = f"{stamp.name}'s topic {verb} {event.type} {event.id}"
                ref = evidence.ledger.operations[event.operation].ref
                yield Violation(rule, detail, ref, event.operation)


def _events_in(record: Document) -> Iterator[Published]:
    for index, (type, data) in enumerate(event_lines(record)):
        id = f"{record['id']}.{index}"
        compact = orjson.dumps(orjson.loads(data)).decode()
        yield Published(record["id"], id, record["entityId"], type, compact)
