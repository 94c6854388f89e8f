"""Committed events by time: listing them, and publishing them again."""

from collections.abc import Iterator
from datetime import datetime

import orjson
from pydantic import Field

from stampline.core import sort_keys
from stampline.core.model import Model
from stampline.core.ports import Document, KeyRange
from stampline.core.records import BY_TIME, as_record
from stampline.core.relay import Relay, cloud_events
from stampline.core.topology import DATA
from stampline.operations import audit
from stampline.operations.outages import or_none
from stampline.web import tokens
from stampline.web.bodies import json_body, validated
from stampline.web.exchange import Call, Response, json_response
from stampline.web.paging import scanned_page, unsealed
from stampline.web.problems import invalid
from stampline.web.route import operator_route

_REPUBLISHED_AT_ONCE = 500


class Period(Model):
    """From `start`, up to but not including `end`. A time with no zone is in UTC."""

    start: datetime | None = Field(None, alias="from")
    end: datetime | None = Field(None, alias="to")

    def keys(self) -> KeyRange:
        everything = sort_keys.under(BY_TIME, "")
        start, end = (
            time and everything.above + sort_keys.sortable(time) for time in (self.start, self.end)
        )
        if start and end and start >= end:
            raise invalid({"to": "must be later than from"})
        return everything._replace(above=start or everything.above, below=end or everything.below)


class Republication(Period):
    start: datetime = Field(alias="from")
    after: str | None = None


def _events_in(document: Document) -> Iterator[orjson.Fragment]:
    return (orjson.Fragment(message.body) for message in cloud_events(as_record(document)))


async def _list(call: Call) -> Response:
    query = call.request.query
    order = query.get("order", "newest").lower()
    if order not in ("newest", "oldest"):
        raise invalid({"order": "must be newest or oldest"})
    period = validated(Period, {name: query[name] for name in ("from", "to") if query.get(name)})
    within = period.keys()._replace(descending=order == "newest")
    return await scanned_page(call, call.stamp.backend.store, DATA, within, _events_in)


async def _republish(call: Call) -> Response:
    backend, asked = call.stamp.backend, validated(Republication, json_body(call.request))
    within = asked.keys()
    if start := unsealed(asked.after, BY_TIME):
        within = sort_keys.after(within, start)
    records = await backend.store.scan(DATA, within, _REPUBLISHED_AT_ONCE)
    await Relay(backend).publish(map(as_record, records))
    if not start:
        period = (
            f"from {asked.start.isoformat()} to {asked.end.isoformat() if asked.end else 'now'}"
        )
        await or_none(audit.write(call, "republish", detail=period))
    result: dict[str, object] = {"published": sum(len([*_events_in(each)]) for each in records)}
    if len(records) == _REPUBLISHED_AT_ONCE:
        result["after"] = tokens.seal(records[-1]["sort"][BY_TIME], BY_TIME)
    return json_response(200, result)


EVENT_ROUTES = (
    operator_route("list_events", "GET", "events", _list),
    operator_route("republish_events", "POST", "republications", _republish),
)
