"""`stampline up`, from claiming the port and the data folder to a clean stop."""

import asyncio
import logging
import os
import signal
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from stampline.adapters.settings import EVENT_HUBS, EVENT_HUBS_COMMANDS, BadSetting, Settings
from stampline.local.data_folder import KEY_SETTINGS, DataFolder
from stampline.local.embedded import embedded_stamp
from stampline.local.errors import CannotStart
from stampline.local.functions import App, app_folder
from stampline.local.network import Network
from stampline.local.process import collect_less_often
from stampline.local.regions import has_event_hub, name_of, open_regions
from stampline.local.samples import Samples
from stampline.local.server import listen, running, serving, url_of
from stampline.local.stamp import LOCAL_TIMINGS
from stampline.web.access import Keys

_LAST_PORT = 65535


async def serve(
    port: int, data: DataFolder, *, stamps: int | None, empty: bool, event_hubs: bool = False
) -> None:
    """Serves until Ctrl-C. Raises `CannotStart`."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    stop = _stop_on_signal()
    # An event hub from an earlier run may hold accepted commands, so it is read in any case.
    if event_hubs or has_event_hub(data):
        os.environ[EVENT_HUBS] = "embedded"
    settings = Settings(os.environ)
    try:
        timings = replace(LOCAL_TIMINGS, retention=settings.retention)
        app = App.load(app_folder(Path.cwd()))
    except BadSetting as error:
        raise CannotStart(f"Cannot start: {error}.") from None
    samples = Samples.of(app.folder)
    routed = settings.event_hub_commands or (samples.event_hub_commands if event_hubs else ())
    if event_hubs and not routed:
        raise CannotStart(
            f"--event-hubs needs the names of the commands to route. Set {EVENT_HUBS_COMMANDS},"
            ' or list them as "eventHubCommands" in samples.json.'
        )
    ports = _ports(port, data.stamps_to_serve(stamps))
    async with AsyncExitStack() as stack:
        # Ports come first, so that a busy one does not leave a folder that is no longer new.
        sockets = [stack.enter_context(listen(each)) for each in ports]
        stack.enter_context(data.claimed())
        is_new = not data.stamp(0).exists()
        keys, urls = data.keys(), [url_of(each) for each in sockets]
        regions = await stack.enter_async_context(
            open_regions(data, len(ports), event_hubs=settings.has_event_hub)
        )
        hosted = [
            embedded_stamp(app, regions, number, url, keys, timings, routed)
            for number, url in enumerate(urls)
        ]
        for stamp in hosted:
            await stack.enter_async_context(running(stamp))
        # Only now, when every stamp has its place in the feed, may changes reach them.
        network = Network(regions)
        await stack.enter_async_context(network.running())
        if is_new and not empty:
            await samples.plant(hosted[0].http, keys.write.strip(", ").split(",")[0])
            await network.until_settled()
        for stamp, listening in zip(hosted, sockets, strict=True):
            await stack.enter_async_context(serving(stamp, listening))
        collect_less_often()
        print(_welcome(app, urls, data, keys, samples, routed), flush=True)
        await stop.wait()
    print("Stopped. Whatever was accepted is kept, and applies at the next start.")


def _ports(first: int, count: int) -> list[int]:
    if first + count - 1 > _LAST_PORT:
        raise CannotStart(f"{count} stamps need {count} ports in a row. Choose a lower --port.")
    return [first + number if first else 0 for number in range(count)]


def _stop_on_signal() -> asyncio.Event:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop.set))
    return stop


def _shown_key(setting: str, key: str) -> str:
    """A key from the environment may be a real one, so the reader's shell is left to fill it in."""
    if not os.getenv(setting):
        return key
    return f"${{{setting}%%,*}}" if "," in key else f"${setting}"


def _welcome(
    app: App,
    urls: list[str],
    data: DataFolder,
    keys: Keys,
    samples: Samples,
    routed: tuple[str, ...],
) -> str:
    url = urls[0]
    stamps = [
        f"  Stamp {name_of(number)}: {each}{'' if number else ' (the hub)'}"
        for number, each in enumerate(urls)
    ]
    shown = {kind: _shown_key(name, getattr(keys, kind)) for kind, name in KEY_SETTINGS.items()}
    lines = [
        f"Stampline is ready on {url}",
        "",
        *(stamps if len(stamps) > 1 else []),
        f"  App:           {app.folder}",
        f"  Data:          {data.path}",
        *([f"  Event hub:     {', '.join(routed)}"] if routed else []),
        f"  Write key:     {shown['write']}",
        f"  Operator key:  {shown['operator']}",
        "",
    ]
    if samples.suggestion:
        lines += ["Send a write:", "", samples.suggestion.as_curl(url, shown["write"]), ""]
    events = f'curl {url}/local/events -H "X-API-KEY: {shown["operator"]}"'
    return "\n".join([*lines, "See the events:", "", events, "", "Press Ctrl-C to stop."])
