"""Parsing JSON from outside: numbers stay exact, and what cannot be stored is refused."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from typing import Any

MAX_DEPTH = 32
# Every double fits. Arithmetic on far longer numbers is slow enough to stall a worker.
_MAX_DIGITS = 400
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_SURROGATE = re.compile("[\ud800-\udfff]")


class BadJson(ValueError):
    def __init__(self, why: str, path: Iterable[str] = ()) -> None:
        super().__init__(why)
        self.field = printable(".".join(path))


class _Unusable(str):
    """Stands in for a bad value, so that the walk after parsing can name its field."""


def parse(source: bytes | str) -> Any:
    """Numbers come back as `int` or `Decimal`. Raises `BadJson`."""
    value = parse_unchecked(source)
    check(value)
    return value


def parse_unchecked(source: bytes | str) -> Any:
    """For a collection whose entries each go to `check`, so that one cannot fail them all."""
    try:
        # A decoder keeps nothing between calls, and making one costs more than most bodies.
        return json.loads(source, cls=_decoder)  # type: ignore[arg-type]
    except RecursionError:
        raise BadJson(f"is nested more than {MAX_DEPTH} levels deep") from None
    except UnicodeDecodeError as error:
        raise BadJson(f"is not valid {error.encoding.upper()} at byte {error.start}") from None
    except json.JSONDecodeError as error:
        raise BadJson(f"is not valid JSON: {error}") from None


@cache
def _decoder() -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_float=_decimal,
        parse_int=lambda text: int(text) if len(text) <= _MAX_DIGITS else _decimal(text),
        parse_constant=lambda text: _Unusable(f"{text} is not a JSON number"),
        object_pairs_hook=_object,
    )


def check(value: object, path: tuple[str, ...] = ()) -> None:
    if isinstance(value, _Unusable):
        raise BadJson(value, path)
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise BadJson("is not valid Unicode: it has a lone surrogate", path)
    elif isinstance(value, dict | list):
        if len(path) >= MAX_DEPTH:
            raise BadJson(f"is nested more than {MAX_DEPTH} levels deep", path[:1])
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            check(key, path)
            check(inner, (*path, str(key)))


def number_in(text: str) -> Decimal:
    """The number that a client sent as a string. Raises `BadJson`."""
    if not _NUMBER.fullmatch(text.strip()):
        raise BadJson("must be a number, such as 1234.5, with no separators or currency")
    number = _decimal(text.strip())
    if isinstance(number, _Unusable):
        raise BadJson(number)
    return number


def printable(text: str, limit: int = 80) -> str:
    """A client's text, short and with its control characters escaped, for use in a message."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:limit])
    return shown + "…" * (len(text) > limit)


def _decimal(text: str) -> Decimal | _Unusable:
    _, _, exponent = text.lower().partition("e")
    if len(text) > _MAX_DIGITS or abs(int(exponent or 0)) > _MAX_DIGITS:
        return _Unusable("is a number too large or too long to keep")
    return Decimal(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if result.setdefault(key, value) != value:
            result[key] = _Unusable("is given twice, with different values")
    return result
