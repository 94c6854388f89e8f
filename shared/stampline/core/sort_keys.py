"""Sort keys: ASCII strings whose order is the order of the values they are made from.

Cosmos DB and SQLite agree on the order of ASCII, and one key needs no composite index.
"""

from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from uuid import UUID

from stampline.core.clock import to_microseconds
from stampline.core.ports import KeyRange

# Both sort below every character of an id or an encoded value, so a prefix sorts first.
_SEPARATOR = "#"
_PAST_SEPARATOR = "$"

_SIGNIFICANT_BYTES = 256
_NINES_COMPLEMENT = str.maketrans("0123456789", "9876543210")


def encode(number: int) -> str:
    """For positions and times."""
    return (number + 2**63).to_bytes(8).hex()


def decode(part: str) -> int:
    return int(part, 16) - 2**63


def sortable(value: object) -> str:
    """For the values of one field. None comes first, and a time with no zone is in UTC."""
    match value:
        case None:
            return ""
        case Enum():
            return sortable(value.value)
        case str() | UUID():
            return str(value).encode()[:_SIGNIFICANT_BYTES].hex()
        case datetime():
            return encode(to_microseconds(value if value.tzinfo else value.replace(tzinfo=UTC)))
        case date():
            return encode(value.toordinal())
        case int() | float() | Decimal():
            return _sortable_number(Decimal(value))
    raise TypeError(f"a listing cannot use a {type(value).__name__}")


def _sortable_number(number: Decimal) -> str:
    """The sign, the magnitude and then the digits, the last two inverted below zero."""
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    if not digits:
        return "1"
    if number > 0:
        return f"2{encode(number.adjusted())}{digits}"
    return f"0{encode(-number.adjusted())}{digits.translate(_NINES_COMPLEMENT)}z"


def join(*parts: str) -> str:
    return _SEPARATOR.join(parts)


def split(key: str) -> list[str]:
    return key.split(_SEPARATOR)


def under(key: str, *prefix: str, partition: str | None = None) -> KeyRange:
    """All documents whose sort key starts with the parts of `prefix`."""
    start = join(*prefix)
    return KeyRange(key, start + _SEPARATOR, start + _PAST_SEPARATOR, partition)


def past(within: KeyRange, part: str) -> KeyRange:
    """Narrows a range made by `under` to the keys whose next part is greater than `part`."""
    return KeyRange(within.key, within.above + part + _PAST_SEPARATOR, *within[2:])


def after(within: KeyRange, last_key: str) -> KeyRange:
    """The rest of a range, for a reader that has got as far as `last_key`."""
    if within.descending:
        return within._replace(below=min(within.below, last_key))
    return within._replace(above=max(within.above, last_key))
