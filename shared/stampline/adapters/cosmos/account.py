"""One long-lived client, kept to one region of the account."""

import asyncio
import time
from collections.abc import Callable
from typing import Any
from urllib.request import getproxies

from azure.core.pipeline import PipelineResponse
from azure.core.pipeline.transport import AioHttpTransport
from azure.cosmos.aio import ContainerProxy, CosmosClient
from azure.cosmos.exceptions import CosmosResourceNotFoundError

from stampline.adapters.credentials import Credentials
from stampline.adapters.settings import BadSetting, Connection, Identity
from stampline.core import telemetry
from stampline.core.errors import Unavailable
from stampline.core.topology import Container

# How soon a region that was added to the account is kept out too.
REGIONS_FRESH_FOR = 300.0


def client_for(connection: Connection, credentials: Credentials, region: str) -> CosmosClient:
    options: dict[str, Any] = {
        "consistency_level": "Session",
        "preferred_locations": [region],
        # Without this, writes go to the account's first region whatever is preferred.
        "multiple_write_locations": True,
        "no_response_on_write": True,
        # Escaped text would be up to three times the size that the batch was checked at.
        "enable_compact_utf8_item_writes": True,
        # The default of 65 seconds is longer than a message's lock.
        "read_timeout": 10,
        # The consumer's back-off takes over from here, without holding a message.
        "retry_throttle_total": 3,
        "raw_response_hook": _count_charge,
        # Looking for a proxy sends every request through two threads, so it looks once.
        "transport": AioHttpTransport(use_env_settings=bool(getproxies())),
    }
    if isinstance(connection, Identity):
        return CosmosClient(connection.address, credentials.of(connection), **options)
    return CosmosClient(
        connection.parts["accountendpoint"], connection.parts["accountkey"], **options
    )


def plain_region(name: str) -> str:
    """One spelling for "North Europe" and "northeurope"."""
    return "".join(filter(str.isalnum, name.lower()))


class Account:
    def __init__(
        self, new_client: Callable[[], CosmosClient], database: str, region: str, setting: str
    ) -> None:
        """`setting` is where the region came from."""
        self._setting = setting
        self.region = plain_region(region)
        # The SDK resends a failed write to another region unless that is excluded. There the ETag
        # and the operation's record are not checked against what this region holds.
        self.other_regions: list[str] = []
        # Assumed until the account has been read.
        self.replicated = True
        self._new_client = new_client
        self._database = database
        self._client: CosmosClient | None = None
        self._containers: dict[str, ContainerProxy] = {}
        self._regions_fresh_until = 0.0
        self._refreshing: asyncio.Task[None] | None = None
        self._wrong_region: str | None = None
        self._opening = asyncio.Lock()

    async def container(self, container: Container) -> ContainerProxy:
        if container.name not in self._containers:
            async with self._opening:
                if container.name not in self._containers:
                    self._containers[container.name] = await self._checked(
                        await self._open(), container
                    )
        elif time.monotonic() >= self._regions_fresh_until and not self._refreshing:
            self._refreshing = asyncio.create_task(self._refresh_regions())
        if self._wrong_region:
            raise BadSetting(self._wrong_region)
        return self._containers[container.name]

    async def close(self) -> None:
        if self._refreshing:
            self._refreshing.cancel()
        if self._client:
            await self._client.close()

    async def _open(self) -> CosmosClient:
        if self._client is None:
            client = self._new_client()
            try:
                # A client that was never entered sends no session tokens.
                await self._read_regions(await client.__aenter__())
            except BaseException:
                await client.close()
                raise
            self._client = client
        return self._client

    async def _refresh_regions(self) -> None:
        """In the background, and the last known regions stand if it fails."""
        try:
            await self._read_regions(await self._open())
        except Exception:
            self._regions_fresh_until = time.monotonic() + REGIONS_FRESH_FOR / 10
        finally:
            self._refreshing = None

    async def _read_regions(self, client: CosmosClient) -> None:
        connection = client.client_connection
        # Asked of this region, because the account's global endpoint fails with its first region.
        account = await connection.GetDatabaseAccount(connection._ReadEndpoint)
        readable = [location["name"] for location in account.ReadableLocations]
        writable = [location["name"] for location in account.WritableLocations]
        # With one region, as in the emulator, there is no wrong one to choose.
        self._wrong_region = None
        if len(readable) > 1 and self.region not in map(plain_region, writable):
            self._wrong_region = (
                f"the region {self.region} ({self._setting}) is not one that the Cosmos DB"
                f" account writes in: {', '.join(writable)}"
            )
        others = [name for name in readable if plain_region(name) != self.region]
        self.other_regions = others if len(readable) > 1 else []
        self.replicated = len(writable) > 1
        self._regions_fresh_until = time.monotonic() + REGIONS_FRESH_FOR

    async def _checked(self, client: CosmosClient, container: Container) -> ContainerProxy:
        """Read before any document, so that a missing container never looks like an empty one."""
        proxy = client.get_database_client(self._database).get_container_client(container.name)
        where = f"the container {container.name} of the Cosmos DB database {self._database}"
        try:
            properties = await proxy.read()
        except CosmosResourceNotFoundError:
            raise Unavailable(f"{where} does not exist") from None
        if properties["partitionKey"]["paths"] != [f"/{container.partition_key}"]:
            raise Unavailable(f"{where} must have the partition key /{container.partition_key}")
        return proxy


def _count_charge(response: PipelineResponse[Any, Any]) -> None:
    """Sees every response, so failed attempts and the SDK's own retries are counted too."""
    if charge := response.http_response.headers.get("x-ms-request-charge"):
        telemetry.request_charge.add(float(charge))
