"""A new `stampline up`, and the client that puts load on it."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import orjson
import psutil

from tests.benchmarks.checks import Invalid, one_event_each
from tests.benchmarks.connection import connections, request
from tests.benchmarks.topic import Topic
from tests.benchmarks.traffic import PRODUCERS
from tests.support.server import Server


@asynccontextmanager
async def new_server(*options, **how):
    """Gives the client of a `stampline up` with an empty data folder."""
    with (
        TemporaryDirectory() as folder,
        Server(Path(folder, "data"), "--empty", *options, **how) as server,
    ):
        async with connected(server) as client:
            yield client


@asynccontextmanager
async def connected(server):
    headers = {**server.operator_key, "Content-Type": "application/json"}
    async with aiohttp.ClientSession(server.url, headers=headers) as session:
        yield Client(server, session)


@dataclass
class Sent:
    count: int
    seconds: float
    # The client's own share of a core. Near 1, the rate is its limit and not the server's.
    generator_load: float

    @property
    def rate(self):
        return self.count / self.seconds


class Client:
    def __init__(self, server, session):
        self.server = server
        self.process = psutil.Process(server.process.pid)
        self.topic = Topic(server.data)
        # Every operation that this server has accepted, set-up included.
        self.accepted = []
        self._session = session

    async def call(self, method, path, body=None):
        """Gives the response's JSON, and the response."""
        data = None if body is None else orjson.dumps(body)
        async with self._session.request(method, path, data=data) as response:
            answer = await response.read()
        if not response.ok:
            raise Invalid(f"{method} {path} got {response.status}: {answer[:300]!r}")
        return orjson.loads(answer), response

    async def get(self, path):
        return (await self.call("GET", path))[0]

    async def pages(self, path):
        """Each page of a list, with its path."""
        while path:
            page, response = await self.call("GET", path)
            yield path, page
            path = response.links["next"]["url"].raw_path_qs if "next" in response.links else None

    async def set_faults(self, *faults):
        await self.call("PUT", "/local/faults", faults)

    def encode(self, requests):
        """Each (method, path, body) as bytes, so that this is not part of what is timed."""
        key = self.server.write_key["X-API-KEY"]
        return [request(*each, key=key) for each in requests]

    async def send(self, encoded):
        """Each connection sends its next request once it has its answer."""
        waiting, answers = iter(encoded), []

        async def produce(connection):
            for each in waiting:
                answer = await connection.ask(each)
                if not each.startswith(b"GET"):
                    answers.append(answer)

        async with connections(self.server.port, PRODUCERS) as opened:
            started, cpu_before = time.perf_counter(), time.process_time()
            await asyncio.gather(*map(produce, opened))
            seconds, cpu = time.perf_counter() - started, time.process_time() - cpu_before
        self.accepted += [orjson.loads(answer)["id"] for answer in answers if answer]
        return Sent(len(encoded), seconds, cpu / seconds)

    async def until_published(self):
        await self.topic.until_it_has(self.accepted)

    async def prepare(self, requests):
        await self.send(self.encode(requests))
        await self.until_published()

    def verified_events(self):
        """Raises `Invalid` unless every accepted command was applied exactly once."""
        events = self.topic.events()
        one_event_each(self.accepted, events)
        return events
