"""Asking Cosmos DB for documents, by a point read or a query."""

from collections.abc import Collection, Mapping, Sequence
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


async def _point_read(proxy: ContainerProxy, id: str, options: dict[str, Any]) -> list[Document]:
    try:
        return [await proxy.read_item(id, **options)]
    except CosmosResourceNotFoundError as error:
        # With a sub-status it is the session or the container that was not found.
        if error.sub_status:
            raise
        return []


async def by_ids(
    proxy: ContainerProxy, ids: Sequence[str], options: dict[str, Any]
) -> list[Document]:
    """Within the partition that `options` names."""
    if len(ids) == 1:
        return await _point_read(proxy, ids[0], options)
    names = {f"@id{index}": id for index, id in enumerate(ids)}
    text = f"SELECT * FROM c WHERE c.id IN ({', '.join(names)})"
    return await query(proxy, text, names, len(ids), options)


async def by_addresses(
    proxy: ContainerProxy, key: str, addresses: Collection[tuple[str, str]], options: dict[str, Any]
) -> list[Document]:
    """Each address is a value of the partition `key`, and an id."""
    terms, values = [], {}
    for index, (partition, id) in enumerate(addresses):
        terms.append(f'c["{key}"] = @p{index} AND c.id = @id{index}')
        values[f"@p{index}"], values[f"@id{index}"] = partition, id
    text = f"SELECT * FROM c WHERE {' OR '.join(terms)}"
    return await query(proxy, text, values, len(addresses), options)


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
