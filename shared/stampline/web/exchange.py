"""A request and its response, apart from any host."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

import orjson
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from stampline.core.callers import Caller
from stampline.core.stamp import Stamp

JSON = "application/json"


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    # The host's route prefix, such as "/api", or "".
    prefix: str
    route_params: Mapping[str, str]
    # The names of both are in lower case.
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes
    traceparent: str | None


@dataclass(slots=True)
class Call:
    """A request that has passed its route's access check."""

    request: Request
    stamp: Stamp
    caller: Caller


@dataclass(slots=True)
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def json_response(status: int, content: object, content_type: str = JSON) -> Response:
    return Response(status, to_json(content), {"Content-Type": content_type})


def to_json(content: object) -> bytes:
    try:
        return orjson.dumps(content, default=_encode, option=orjson.OPT_UTC_Z)
    except orjson.JSONEncodeError:
        return orjson.dumps(_simplified(content), default=_encode)


def _simplified(value: object) -> object:
    """The slower way, for what orjson refuses: long integers, keys that are not text, and such."""
    match value:
        case BaseModel():
            fields = type(value).model_fields
            shown = (
                name
                for name, field in fields.items()
                if not field.exclude and getattr(value, name) is not None
            )
            return {fields[name].alias or name: _simplified(getattr(value, name)) for name in shown}
        case dict():
            return {str(to_jsonable_python(key)): _simplified(each) for key, each in value.items()}
        case list() | tuple() | set() | frozenset():
            return [_simplified(each) for each in value]
        case Decimal() | orjson.Fragment() | bool():
            return value
        case int():
            return orjson.Fragment(f"{value:d}")
    return to_jsonable_python(value)


def _encode(value: object) -> object:
    if isinstance(value, Decimal):
        # A JSON number with exactly the digits it was given.
        return orjson.Fragment(format(value, "f"))
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, exclude_none=True, warnings=False)
    return to_jsonable_python(value)
