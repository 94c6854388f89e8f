"""Field types for commands, each with a JSON schema that says what it takes."""

import re
import uuid
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, Field, WithJsonSchema

# A pattern's $ anchors, and the escapes and character classes in which a $ is plain text.
_DOLLARS = re.compile(r"\$|\\.|\[(?:\\.|[^\\\]])*\]")


def matching(pattern: str, otherwise: str) -> tuple[AfterValidator, WithJsonSchema]:
    """Annotations for a string that must match `pattern`; `otherwise` is the error's text."""
    # In JSON Schema, $ is the very end. In Python it also matches before a final line break.
    compiled = re.compile(_DOLLARS.sub(lambda at: r"\Z" if at[0] == "$" else at[0], pattern))

    def check(text: str) -> str:
        if not compiled.search(text):
            raise ValueError(otherwise)
        return text

    return AfterValidator(check), WithJsonSchema({"type": "string", "pattern": pattern})


def guid(text: str) -> str:
    """The lower-case form of a GUID. Raises `ValueError`."""
    if _USUAL_GUID.fullmatch(text):
        return text
    if not _GUID.fullmatch(text.strip().strip("{}")):
        raise ValueError("must be a GUID, such as 3f2504e0-4f89-41d3-9a0c-0305e82c3301")
    return str(uuid.UUID(text.strip()))


_GUID = re.compile(r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")
_USUAL_GUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
GUID_SCHEMA = {"type": "string", "format": "uuid"}

# Spelled out, because each regular expression engine has its own idea of \s.
_NOT_SPACE = r"[^\u0000-\u0020\u0085\u00a0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]"
Text = Annotated[str, *matching(_NOT_SPACE, "must not be blank")]

_AMOUNT_LIMIT = 10**28
_AMOUNT_NUMBER = {"type": "number", "minimum": 0, "exclusiveMaximum": float(_AMOUNT_LIMIT)}
_AMOUNT_STRING = {"type": "string", "pattern": r"^[0-9]{1,28}(\.[0-9]{1,28})?$"}

# A non-negative decimal that keeps the digits it was written with.
Amount = Annotated[
    Decimal,
    Field(ge=0, lt=_AMOUNT_LIMIT),
    WithJsonSchema({"anyOf": [_AMOUNT_NUMBER, _AMOUNT_STRING]}, mode="validation"),
    WithJsonSchema({"type": "number", "minimum": 0}, mode="serialization"),
]


@dataclass(frozen=True)
class HeaderFlag:
    """Marks a command's `bool` field as set by the header `name: true`, not by the body."""

    name: str
    description: str = ""
