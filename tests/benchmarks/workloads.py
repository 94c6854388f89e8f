"""Streams of catalog requests, each with a check of the state that it must leave."""

from random import Random

from tests.benchmarks import traffic
from tests.benchmarks.checks import require
from tests.support.server import ITEMS


def creations(random, ids):
    return [
        ("POST", ITEMS, {"id": id, **traffic.item(random, traffic.varied_size(random))})
        for id in ids
    ]


class Creates:
    def __init__(self, count, size=lambda random: 1000):
        random = Random(0)
        self.before = []
        self.requests = [("POST", ITEMS, traffic.item(random, size(random))) for _ in range(count)]

    async def verify(self, client):
        client.verified_events()
        await self.verify_listing(client)

    async def verify_listing(self, client):
        pages = client.pages(f"{ITEMS}?limit=1000")
        names = [item["name"] async for _, page in pages for item in page]
        require(
            sorted(names) == sorted(item["name"] for *_, item in self.requests),
            f"the {len(names):,} items listed are not the {len(self.requests):,} that were sent",
        )


class _OnItems:
    """Commands for items that exist, which are chosen by Zipf's law."""

    def __init__(self, count, items):
        random = Random(0)
        ids = [traffic.new_id(random) for _ in range(items)]
        self.before = creations(random, ids)
        self.requests = [
            self._request(random, f"{ITEMS}/{id}") for id in traffic.zipf(random, ids, count)
        ]


class Updates(_OnItems):
    def _request(self, random, item):
        return "PUT", item, {"price": random.randrange(10**9)}

    async def verify(self, client):
        events = sorted(client.verified_events(), key=lambda event: int(event["position"]))
        for id, expected in {each["subject"]: each["data"]["price"] for each in events}.items():
            price = (await client.get(f"{ITEMS}/{id}"))["price"]
            require(price == float(expected), f"a price is {price}, but was last set to {expected}")


class Ratings(_OnItems):
    def _request(self, random, item):
        return "POST", f"{item}/ratings", {"rating": random.randint(1, 5)}

    async def verify(self, client):
        client.verified_events()
        await verify_summaries(client, self.requests)


async def verify_summaries(client, requests):
    votes = {}
    for method, path, *body in requests:
        if method == "POST" and path.endswith("/ratings"):
            votes.setdefault(path, []).append(body[0]["rating"])
    for path, stars in votes.items():
        summary = await client.get(path)
        expected = {"averageRating": sum(stars) / len(stars), "numberOfVotes": len(stars)}
        require(summary == expected, f"a rating summary is {summary}, not {expected}")
