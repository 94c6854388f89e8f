"""Turning a request's body into a command, the way real clients write it."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from math import isfinite
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from stampline.web import strict_json
from stampline.web.exchange import Request
from stampline.web.problems import Problem, invalid
from stampline.web.strict_json import BadJson, printable

MAX_BODY_BYTES = 64 * 1024
_MAX_ERRORS = 20

ModelT = TypeVar("ModelT", bound=BaseModel)


def json_body(request: Request, limit: int = MAX_BODY_BYTES) -> Any:
    if len(request.body) > limit:
        raise Problem(413, f"The body is larger than the limit of {limit // 1024} KB.")
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type and not media_type.endswith(("/json", "+json")):
        raise Problem(415, "The body must be sent with Content-Type: application/json.")
    if request.headers.get("content-encoding", "").strip().lower() not in ("", "identity"):
        raise Problem(415, "The body must be sent uncompressed, with no Content-Encoding.")
    if not request.body:
        # The Functions host drops a chunked body.
        raise invalid({"body": "is empty, or was sent without Content-Length"})
    try:
        return strict_json.parse(request.body)
    except BadJson as error:
        raise invalid({error.field or "body": str(error)}) from None


def validated(model: type[ModelT], content: object) -> ModelT:
    """Names match in any letter case, numbers may be strings, and other fields are ignored."""
    if not isinstance(content, dict):
        raise invalid({"body": "must be a JSON object"})
    errors: dict[str, str] = {}
    fields = _tidy_object(model, content, "", errors)
    if content and model.model_fields and not _known(model).keys() & map(plain, content):
        names = ", ".join(name for name, _ in _known(model).values())
        errors["body"] = f"has none of the fields {names}"
    try:
        result = model.model_validate(fields)
    except ValidationError as failure:
        for error in failure.errors():
            name = printable(".".join(map(str, error["loc"]))) or "body"
            errors.setdefault(name, error["msg"].removeprefix("Value error, "))
    if errors:
        raise invalid(dict(list(errors.items())[:_MAX_ERRORS]))
    return result


def _tidy_object(
    model: type[BaseModel], content: Mapping[str, Any], path: str, errors: dict[str, str]
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    known = _known(model)
    for key, value in content.items():
        if field := known.get(plain(key)):
            name, kinds = field
            if value is None and NoneType not in kinds:
                continue
            value = _tidy(kinds, value, path + name, errors)
            if fields.setdefault(name, value) != value:
                errors[path + name] = "is given twice, with different values"
    return fields


def _tidy(alternatives: set[Any], value: Any, path: str, errors: dict[str, str]) -> Any:
    kinds = alternatives - {NoneType}
    if kinds <= {int, float, Decimal}:
        # Left alone, pydantic would read true as 1 and "1_0" as 10.
        try:
            if isinstance(value, bool | str):
                return strict_json.number_in(str(value))
        except BadJson as error:
            errors[path] = str(error)
    elif len(kinds) == 1:
        (kind,) = kinds
        if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, BaseModel):
            return _tidy_object(kind, value, f"{path}.", errors)
        if kind in (Any, object, dict, list):
            return _untyped(value)
        arguments = [_alternatives(each) for each in get_args(kind) if each is not ...]
        if isinstance(value, dict) and len(arguments) == 2:
            return {
                key: _tidy(arguments[1], each, f"{path}.{printable(key)}", errors)
                for key, each in value.items()
            }
        if isinstance(value, list) and len(arguments) == 1:
            return [
                _tidy(arguments[0], each, f"{path}.{at}", errors) for at, each in enumerate(value)
            ]
    return value


def _untyped(value: Any) -> Any:
    """With no type to say that it is a `Decimal`, a number would be stored as a string."""
    if isinstance(value, dict):
        return {key: _untyped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_untyped(each) for each in value]
    return float(value) if isinstance(value, Decimal) and isfinite(value) else value


def plain(name: str) -> str:
    return name.lower().replace("_", "")


@cache
def _known(model: type[BaseModel]) -> dict[str, tuple[str, set[Any]]]:
    return {
        plain(field.alias or name): (field.alias or name, _alternatives(field.annotation))
        for name, field in model.model_fields.items()
    }


def _alternatives(annotation: Any) -> set[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        return _alternatives(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return {kind for member in get_args(annotation) for kind in _alternatives(member)}
    return {annotation}
