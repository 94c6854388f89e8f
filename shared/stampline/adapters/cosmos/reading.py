"""The two ways to ask Cosmos DB for documents: a point read and a query."""

from collections.abc import Collection, Mapping
from typing import Any

from azure.cosmos.aio import ContainerProxy
from azure.cosmos.exceptions import CosmosResourceNotFoundError

from stampline.core.ports import Document

SESSION_TOKEN = "x-ms-session-token"


class LastHeaders:
    """A response hook. The client's `last_response_headers` is shared by every call in flight."""

    headers: Mapping[str, str] = {}

    def __call__(self, headers: Mapping[str, str], _: object) -> None:
        self.headers = headers


async def point_read(proxy: ContainerProxy, id: str, options: dict[str, Any]) -> list[Document]:
    try:
        return [await proxy.read_item(id, **options)]
    except CosmosResourceNotFoundError as error:
        # With a sub-status it is the session or the container that was not found.
        if error.sub_status:
            raise
        return []


async def among(
    proxy: ContainerProxy, allowed: Mapping[str, Collection[str]], options: dict[str, Any]
) -> list[Document]:
    """The documents in which each of these fields has one of its values."""
    conditions = []
    parameters: dict[str, str] = {}
    for field, values in allowed.items():
        named = {f"@{field}{index}": value for index, value in enumerate(values)}
        conditions.append(f'c["{field}"] IN ({", ".join(named)})')
        parameters |= named
    text = f"SELECT * FROM c WHERE {' AND '.join(conditions)}"
    return await query(proxy, text, parameters, len(parameters), options)


async def query(
    proxy: ContainerProxy,
    text: str,
    values: Mapping[str, str],
    page_size: int,
    options: dict[str, Any],
) -> list[Document]:
    parameters: list[dict[str, object]] = [
        {"name": name, "value": value} for name, value in values.items()
    ]
    found = proxy.query_items(text, parameters=parameters, max_item_count=page_size, **options)
    return [document async for document in found]
