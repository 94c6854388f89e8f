"""Azure's published figures, and this code's own overheads. docs/capacity.md links the sources."""

from bisect import bisect_left
from typing import NamedTuple

from stampline.cli.quantities import KB

MB = 1_000_000


class Overheads(NamedTuple):
    """Bytes around a command's data, for a catalog item with a trace. A test holds them true."""

    command: int = 380
    event: int = 440
    record: int = 850
    entity: int = 520
    check: int = 330
    # A receipt, and each change that it lists.
    receipt: int = 180
    mark: int = 17


OVERHEADS = Overheads()
CHANGES_PER_BATCH = 500
FEED_POLLS_PER_SECOND = 2
# Each sweep, 10 seconds after the last, also reads the receipts of the 20 seconds before that.
READS_OF_A_RECEIPT = 3

MESSAGING_UNIT_MBPS = 4
MESSAGING_UNITS = (1, 2, 4, 8, 16)
STANDARD_CREDITS = 1000
STANDARD_MESSAGE = 256 * KB
PREMIUM_MESSAGE = 1024 * KB

THROUGHPUT_UNIT_MBPS = 1
THROUGHPUT_UNIT_EVENTS = 1000
MAX_THROUGHPUT_UNITS = 40
PROCESSING_UNIT_MBPS = 5
PROCESSING_UNITS = (1, 2, 4, 6, 8, 10, 12, 16)
EVENT_HUBS_MESSAGE = 1024 * KB

QUERY_RU = 2.3
REPLACE_FACTOR = 2
MIN_RU = 400
MAX_RU = 1_000_000
COSMOS_BATCH = 2048 * KB
_SIZES: list[int] = [KB * 2**power for power in range(12)]
_READ_RU = (1, 1.04, 1.14, 1.33, 1.67, 2.19, 4.76, 9.95, 20.28, 40.95, 145.9, 291.8)
_WRITE_RU = (4.95, 6.29, 6.67, 7.04, 9.52, 11.23, 22.67, 48.19, 98.29, 184.57, 625, 1250)


def read_ru(size: float) -> float:
    return _interpolated(_READ_RU, size)


def write_ru(size: float) -> float:
    return _interpolated(_WRITE_RU, size)


def query_ru(size: float) -> float:
    return QUERY_RU + read_ru(size)


def _interpolated(charges: tuple[float, ...], size: float) -> float:
    size = max(size, _SIZES[0])
    above = min(max(bisect_left(_SIZES, size), 1), len(_SIZES) - 1)
    part = (size - _SIZES[above - 1]) / (_SIZES[above] - _SIZES[above - 1])
    return charges[above - 1] + part * (charges[above] - charges[above - 1])
