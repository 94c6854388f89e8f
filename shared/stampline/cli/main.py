"""The commands and their options. Each imports its work when it runs, to keep start-up quick."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from stampline.cli.capacity.command import capacity
from stampline.cli.deploying.command import deploy
from stampline.cli.errors import CannotContinue
from stampline.cli.operating import dlq, events, history, rebuilding, rotation
from stampline.cli.options import DEFAULT_URL, URL_SETTING, KeyFolder, Url, fail
from stampline.core.errors import InvalidWorkload
from stampline.core.probe_entity import MAX_LOAD_BYTES
from stampline.local.data_folder import DEFAULT_DATA_FOLDER, MAX_STAMPS, DataFolder
from stampline.local.errors import CannotStart
from stampline.web.access import Access
from stampline.web.parameters import MAX_WAIT

CATALOG_ITEMS = "/catalogservice/api/1.0/catalogitem"
LOCAL_SETTINGS = Path("local.settings.json")

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def stampline() -> None:
    """Writes that cannot be lost, on Azure Functions."""


@app.command()
def up(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 7071,
    data: Annotated[Path, typer.Option(help="Holds the databases and keys.")] = DEFAULT_DATA_FOLDER,
    stamps: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_STAMPS,
            help="Each has a region and a port of its own.",
            show_default="as many as the data folder has, or 1",
        ),
    ] = None,
    empty: Annotated[bool, typer.Option("--empty", help="Start without sample data.")] = False,
    event_hubs: Annotated[
        bool, typer.Option("--event-hubs", help="Take high-volume commands through an event hub.")
    ] = False,
) -> None:
    """Serve this folder's function_app.py, or else the bundled catalog, on loopback."""
    from stampline.local import process
    from stampline.local.host import serve

    try:
        process.run(
            serve(port, DataFolder(data), stamps=stamps, empty=empty, event_hubs=event_hubs)
        )
    except CannotStart as error:
        fail(str(error))


@app.command()
def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or an empty folder.")],
    vendor: Annotated[
        bool, typer.Option("--vendor", help="Always put the library's wheel in the app.")
    ] = False,
) -> None:
    """Write a small deployable app that depends on the library."""
    from stampline.cli.new.writing import run_new

    try:
        run_new(folder, vendor=vendor)
    except CannotContinue as error:
        fail(str(error))


@app.command("import")
def import_(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="JSON or JSON Lines; - is stdin.")],
    url: Url = DEFAULT_URL,
    route: Annotated[str, typer.Option(help="Where each entry is posted.")] = CATALOG_ITEMS,
    data: KeyFolder = DEFAULT_DATA_FOLDER,
    wait: Annotated[
        int, typer.Option(min=0, max=MAX_WAIT, help="Seconds to wait for an entry's outcome.")
    ] = 10,
) -> None:
    """Send a file's entries through the API. Running it again adds nothing."""
    from stampline.cli.client import Client
    from stampline.cli.entries import read_entries
    from stampline.cli.importing import run_import

    try:
        client = Client(url, Access.WRITE, DataFolder(data))
        entries = read_entries(file.read())
    except CannotContinue as error:
        fail(str(error))
    if not run_import(entries, client, route, wait):
        raise typer.Exit(1)


@app.command()
def provision(
    settings: Annotated[Path, typer.Option(help="The app's settings.")] = LOCAL_SETTINGS,
) -> None:
    """Create the Cosmos DB emulator's database and containers."""
    from stampline.cli.provisioning import run_provision

    try:
        typer.echo(asyncio.run(run_provision(settings)))
    except CannotContinue as error:
        fail(str(error))


@app.command()
def verify(
    url: Annotated[
        str, typer.Argument(envvar=URL_SETTING, help="The stamp's address.")
    ] = DEFAULT_URL,
    data: KeyFolder = DEFAULT_DATA_FOLDER,
    load: Annotated[bool, typer.Option("--load", help="Also measure what it sustains.")] = False,
    seconds: Annotated[int, typer.Option(min=1, max=600, help="How long the load lasts.")] = 30,
    size: Annotated[
        int, typer.Option(min=0, max=MAX_LOAD_BYTES, help="Each message's payload, in bytes.")
    ] = 1024,
    concurrency: Annotated[
        int, typer.Option(min=1, max=100, help="Requests of 32 messages to keep in flight.")
    ] = 8,
) -> None:
    """Send a probe through a running stamp, and name what is missing."""
    from stampline.cli.client import Client
    from stampline.cli.verifying import Load, run_verify

    try:
        client = Client(url, Access.OPERATOR, DataFolder(data))
        passed = asyncio.run(run_verify(client, Load(seconds, size, concurrency) if load else None))
    except CannotContinue as error:
        fail(str(error))
    if not passed:
        raise typer.Exit(1)


@app.command()
def drill(
    seed: Annotated[int, typer.Option(min=0, help="Run k, from 0, uses this plus k.")] = 0,
    runs: Annotated[int, typer.Option(min=1, help="Each has a seed of its own.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    event_hubs: Annotated[
        bool, typer.Option("--event-hubs", help="Route commands through event hubs, with replays.")
    ] = False,
) -> None:
    """Run this folder's drill.py, or else a built-in workload, through simulated faults."""
    from stampline.cli.drilling import run_drill

    try:
        held = run_drill(seed, runs, as_json=as_json, event_hubs=event_hubs)
    except (CannotStart, InvalidWorkload) as error:
        fail(str(error))
    if not held:
        raise typer.Exit(1)


for command in (
    rotation.health,
    rotation.drain,
    history.history,
    history.audit,
    rebuilding.rebuild,
    capacity,
    deploy,
):
    app.command()(command)
app.add_typer(dlq.app, name="dlq")
app.add_typer(events.app, name="events")
