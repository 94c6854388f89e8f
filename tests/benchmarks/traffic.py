"""Made-up items and ways of choosing among them. Everything follows from the `Random` given."""

import string
import uuid
from functools import cache
from itertools import accumulate
from random import Random

PRODUCERS = 64


def new_id(random):
    return str(uuid.UUID(int=random.getrandbits(128), version=4))


@cache
def _words():
    random = Random(0)
    return "".join(random.choices(string.ascii_letters + " " * 10, k=100_000))


def text(random, length):
    start = random.randrange(len(_words()) - length)
    return "x" + _words()[start : start + length - 1]


def item(random, description_bytes=1000):
    """The names are in no order, since names that only ever rise would flatter the index."""
    return {
        "name": f"{text(random, 12)} {random.getrandbits(48)}",
        "description": text(random, description_bytes),
        "price": random.randrange(1, 100_000) / 100,
    }


def varied_size(random):
    """Log-normal about 1 KB, with one in twenty above 5 KB."""
    return max(1, min(50_000, round(1000 * random.lognormvariate(0, 1))))


def zipf(random, population, count):
    """The nth member comes up 1/n as often as the first."""
    weights = list(accumulate(1 / rank for rank in range(1, len(population) + 1)))
    return random.choices(population, cum_weights=weights, k=count)
