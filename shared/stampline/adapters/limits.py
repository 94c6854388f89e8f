"""The limits of Cosmos DB and Service Bus, which every backend enforces in the same way."""

import re
from collections.abc import Sequence

import orjson

from stampline.core.errors import Refused
from stampline.core.ports import (
    MAX_BATCH_BYTES,
    MAX_BATCH_WRITES,
    MAX_MESSAGE_BYTES,
    KeyRange,
    Message,
    Write,
)
from stampline.core.topology import Container

_VALID_ID = re.compile(r"[^/\\#?\t\r\n]+(?<! )")
_MAX_ID_BYTES = 1023
_MAX_PARTITION_BYTES = 2048
_MAX_MESSAGE_ID = 128
_MAX_PROPERTY_BYTES = 32 * 1024
_MAX_PROPERTIES_BYTES = 64 * 1024
# Room for AMQP's framing and the broker's own annotations.
_MESSAGE_OVERHEAD = 1024


def encode_batch(container: Container, partition: str, writes: Sequence[Write]) -> list[bytes]:
    """Each write's document as JSON, once the batch is known to be one that Cosmos DB takes."""
    if not 1 <= len(writes) <= MAX_BATCH_WRITES:
        raise Refused(f"a batch has 1 to {MAX_BATCH_WRITES} operations, not {len(writes)}")
    if len(partition.encode()) > _MAX_PARTITION_BYTES:
        raise Refused(f"a partition key has at most {_MAX_PARTITION_BYTES} bytes")
    bodies = []
    for _, document, _ in writes:
        id = document.get("id")
        if (
            not (isinstance(id, str) and _VALID_ID.fullmatch(id))
            or len(id.encode()) > _MAX_ID_BYTES
        ):
            raise Refused(f"an id has 1 to {_MAX_ID_BYTES} bytes, and none of / \\ # ?")
        if document.get(container.partition_key) != partition:
            raise Refused("every document of a batch must be in the batch's partition")
        ttl = document.get("ttl", -1)
        if ttl != -1 and not (isinstance(ttl, int) and 0 < ttl < 2**31):
            raise Refused("a ttl is -1 or a positive number of seconds")
        try:
            # Cosmos DB would round a larger integer, since it keeps numbers as doubles.
            bodies.append(orjson.dumps(document, option=orjson.OPT_STRICT_INTEGER))
        except orjson.JSONEncodeError as error:
            raise Refused(f"the document cannot be stored: {error}") from None
    if sum(map(len, bodies)) > MAX_BATCH_BYTES:
        raise Refused(f"a batch has at most {MAX_BATCH_BYTES} bytes")
    return bodies


def check_scan(container: Container, within: KeyRange) -> None:
    if "/sort/*" not in container.indexed:
        raise Refused(f"the container {container.name} does not index sort keys")
    # The key's name goes into the text of a query.
    if not (within.key.isascii() and within.key.isidentifier()):
        raise Refused("a sort key's name has only letters, digits and _")


def check_messages(messages: Sequence[Message]) -> None:
    for message in messages:
        if not 1 <= len(message.id) <= _MAX_MESSAGE_ID:
            raise Refused(f"a message id has 1 to {_MAX_MESSAGE_ID} characters")
        size = 0
        for key, value in message.properties.items():
            size += (own := len(key) + len(value.encode()))
            if own > _MAX_PROPERTY_BYTES or size > _MAX_PROPERTIES_BYTES:
                raise Refused("a message's properties are too large")
        if len(message.body) + size + _MESSAGE_OVERHEAD > MAX_MESSAGE_BYTES:
            raise Refused(f"a message has at most {MAX_MESSAGE_BYTES} bytes")
