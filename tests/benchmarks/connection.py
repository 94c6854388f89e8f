"""Just enough of an HTTP client. A full one costs more per request than the server under test."""

import asyncio
import re
from contextlib import asynccontextmanager

import orjson

from tests.benchmarks.checks import Invalid

_LENGTH = re.compile(rb"\r\nContent-Length: (\d+)")


def request(method, path, body=None, key=""):
    content = b"" if body is None else orjson.dumps(body)
    lines = [f"{method} {path} HTTP/1.1", "Host: 127.0.0.1", "Accept: */*"]
    if method != "GET":
        lines += [f"X-API-KEY: {key}", "Content-Type: application/json"]
        lines.append(f"Content-Length: {len(content)}")
    return "\r\n".join([*lines, "", ""]).encode() + content


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport, self._received, self._answer = transport, b"", None

    def ask(self, encoded):
        """Resolves to the body of the answer, which must be a success."""
        self._asked, self._answer = encoded, asyncio.Future()
        self._transport.write(encoded)
        return self._answer

    def data_received(self, data):
        self._received += data
        head, is_whole, body = self._received.partition(b"\r\n\r\n")
        if is_whole and len(body) == int(_LENGTH.search(head)[1]):
            self._received = b""
            if head.startswith(b"HTTP/1.1 2"):
                self._answer.set_result(body)
            else:
                self._fail(f"got {head[9:12].decode()}: {body[:300]!r}")

    def connection_lost(self, error):
        if self._answer and not self._answer.done():
            self._fail("lost its connection")

    def _fail(self, how):
        self._answer.set_exception(Invalid(f"{self._asked.splitlines()[0].decode()} {how}"))


@asynccontextmanager
async def connections(port, count):
    connect = asyncio.get_running_loop().create_connection
    opened = [await connect(Connection, "127.0.0.1", port) for _ in range(count)]
    try:
        yield [connection for _, connection in opened]
    finally:
        for transport, _ in opened:
            transport.close()
