"""One native HTTP trigger for each route."""

import re
from collections.abc import Iterable
from random import getrandbits
from urllib.parse import urlsplit

import azure.functions as func

from stampline.triggers.wiring import Wiring
from stampline.web.exchange import Request, Response
from stampline.web.route import Route

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def http_blueprint(routes: Iterable[Route], wiring: Wiring) -> func.Blueprint:
    blueprint = func.Blueprint()
    for route in routes:
        _add(blueprint, route, wiring)
    return blueprint


def _add(blueprint: func.Blueprint, route: Route, wiring: Wiring) -> None:
    # Anonymous to the host: its keys differ between stamps, so the route checks the app's own.
    @blueprint.function_name(route.name)
    @blueprint.route(route.template, methods=route.methods, auth_level=func.AuthLevel.ANONYMOUS)
    async def respond(req: func.HttpRequest, context: func.Context) -> func.HttpResponse:
        request = _to_request(req, route.template, context.trace_context.trace_parent)
        response = await route.respond(request, wiring.stamp, wiring.gate)
        return to_function_response(response)


def to_function_response(response: Response) -> func.HttpResponse:
    return func.HttpResponse(response.body, status_code=response.status, headers=response.headers)


def _to_request(req: func.HttpRequest, template: str, traceparent: str | None) -> Request:
    path = urlsplit(req.url).path.rstrip("/")
    return Request(
        method=req.method,
        path=path,
        # Whatever precedes the route's own segments is the prefix from host.json.
        prefix=path.rsplit("/", template.count("/") + 1)[0],
        route_params=req.route_params,
        query={name.lower(): value for name, value in req.params.items()},
        headers=req.headers,
        body=req.get_body(),
        traceparent=valid_traceparent(traceparent),
    )


def valid_traceparent(given: str | None) -> str:
    """The given W3C trace context, or a new one in place of a missing or malformed one."""
    if given and _TRACEPARENT.fullmatch(given):
        return given
    return f"00-{getrandbits(128) or 1:032x}-{getrandbits(64) or 1:016x}-01"
