"""The HTTP trigger: routes match in any letter case, with or without a trailing slash."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

import azure.functions as func
from aiohttp import web

from stampline.local.functions import Function
from stampline.triggers.http import to_function_response, valid_traceparent
from stampline.triggers.wiring import Environment, hosted_in
from stampline.web.problems import Problem
from stampline.web.route import with_common_headers

log = logging.getLogger(__name__)

# The Functions host's own limit. A route refuses far less.
MAX_REQUEST_BYTES = 100 * 1024 * 1024

_PARAMETER = re.compile(r"{(?P<rest>\*{0,2})(?P<name>\w+)[^}?]*(?P<optional>\??)}")


@dataclass(frozen=True)
class _Endpoint:
    # The first segment in lower case, or None if that is a parameter.
    first: str | None
    pattern: re.Pattern[str]
    function: Function


class HttpListener:
    def __init__(self, environment: Environment, url: str) -> None:
        self._environment = environment
        self._url = url
        self._endpoints: list[_Endpoint] = []

    def add(self, function: Function, prefix: str) -> None:
        template = f"{prefix}/{function.trigger.get('route', function.name)}"
        parts = [part for part in template.split("/") if part]
        pattern = "".join(map(_segment, parts)) + "/?"
        first = parts[0].lower() if parts and not _PARAMETER.fullmatch(parts[0]) else None
        self._endpoints.append(_Endpoint(first, re.compile(pattern, re.IGNORECASE), function))
        # A literal segment takes precedence over a parameter.
        self._endpoints.sort(key=lambda endpoint: endpoint.pattern.groups)

    async def serve(self, request: web.Request) -> web.Response:
        headers = {name: ", ".join(request.headers.getall(name)) for name in request.headers}
        try:
            body = await request.read() if request.body_exists else b""
        except web.HTTPRequestEntityTooLarge:
            answer = self._refusal(Problem(413, "The body is larger than the host's limit."), None)
        except ConnectionError:
            answer = self._refusal(Problem(400, "The client left before its body ended."), None)
        else:
            url = request.rel_url
            answer = await self.call(request.method, url.raw_path, url.query, headers, body)
        response = web.Response(body=answer.get_body(), status=answer.status_code)
        response.headers.extend(answer.headers.items())
        if answer.get_body():
            response.headers.setdefault("Content-Type", answer.mimetype)
        return response

    async def call(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        headers: Mapping[str, str],
        body: bytes,
    ) -> func.HttpResponse:
        given = next(
            (value for name, value in headers.items() if name.lower() == "traceparent"), None
        )
        traceparent = valid_traceparent(given)
        try:
            function, route_params = self._route(method, path)
        except Problem as problem:
            return self._refusal(problem, traceparent)
        request = func.HttpRequest(
            method,
            self._url + path,
            headers=headers,
            params=query,
            route_params=route_params,
            body=body,
        )
        hosted_in.set(self._environment)
        try:
            answer = await function.invoke(request, traceparent)
        except Exception:
            log.exception("%s failed", function.name)
            return self._refusal(Problem(500, f"{function.name} raised an exception."), traceparent)
        return answer if isinstance(answer, func.HttpResponse) else func.HttpResponse(answer)

    def _route(self, method: str, path: str) -> tuple[Function, dict[str, str]]:
        allowed: list[str] = []
        firsts = path[1:].partition("/")[0].lower(), None
        for endpoint in self._endpoints:
            if endpoint.first in firsts and (match := endpoint.pattern.fullmatch(path)):
                methods = endpoint.function.trigger.get("methods") or [method]
                if method in methods:
                    found = match.groupdict().items()
                    return endpoint.function, {name: unquote(text) for name, text in found if text}
                allowed += methods
        if allowed:
            allow = ", ".join(allowed)
            raise Problem(405, f"This path takes {allow}.", headers={"Allow": allow})
        raise Problem(404, "No route has this path.")

    def _refusal(self, problem: Problem, traceparent: str | None) -> func.HttpResponse:
        stamp = self._environment.backend.name
        response = with_common_headers(problem.response(), valid_traceparent(traceparent), stamp)
        return to_function_response(response)


def _segment(part: str) -> str:
    parameter = _PARAMETER.fullmatch(part)
    if parameter is None:
        return "/" + re.escape(part)
    pattern = f"/(?P<{parameter['name']}>{'.+' if parameter['rest'] else '[^/]+'})"
    return f"(?:{pattern})?" if parameter["optional"] or parameter["rest"] else pattern
