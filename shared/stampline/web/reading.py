"""The handlers of read routes."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel

from stampline.core.entity import Tally
from stampline.core.fold import content_tag
from stampline.web import parameters
from stampline.web.exchange import Call, Response, json_response
from stampline.web.listing_queries import ListingQuery, chosen
from stampline.web.paging import page_response, start_of
from stampline.web.place import Place
from stampline.web.problems import Problem
from stampline.web.views import View


async def get(place: Place[Any], call: Call) -> Response:
    request = call.request
    ref = place.ref(request, call.caller.tenant)
    document = await call.stamp.reads.document(ref, parameters.session(request))
    if document is None:
        raise Problem(404, f"There is no {ref.entity.name} {ref.id}.", code="NotFound")
    known = request.headers.get("if-none-match")
    if known and {"*", tag := content_tag(document)} & {*parameters.entity_tags(known)}:
        return Response(304, headers={"ETag": f'"{tag}"'})
    return place.response(200, document)


async def page(
    place: Place[Any],
    queries: Sequence[ListingQuery],
    view: View,
    default_limit: int,
    call: Call,
) -> Response:
    request = call.request
    parent_id = place.parent_id(request)
    limit = parameters.limit(request, default_limit)
    query = chosen(queries, request)
    within = query.keys(request, call.caller.tenant, parent_id)
    scope = f"{within.key}:{call.caller.tenant}:{parent_id}"
    after = start_of(request, scope)
    documents, next_page = await call.stamp.reads.documents(
        place.entity, within, limit, after, parameters.session(request)
    )
    # A client that reads on to the end would push out of the cache what everybody else reads.
    show = view.anew if after else view.of
    return page_response(request, [*map(show, documents)], scope, next_page)


async def summary(
    place: Place[Any], tally: Tally[Any], show: Callable[[Counter[str]], BaseModel], call: Call
) -> Response:
    parent_id = place.parent_id(call.request)
    assert parent_id, "only a child entity has a tally"
    sums = await call.stamp.reads.sums(
        tally, parent_id, parameters.session(call.request), call.caller.tenant
    )
    return json_response(200, show(sums))
