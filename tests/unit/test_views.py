"""A cached view must answer exactly as an uncached one would."""

from contextlib import closing
from functools import wraps
from itertools import count
from pathlib import Path

import azure.functions as func
import pytest
from pydantic import computed_field

from stampline import (
    Api,
    Caller,
    Command,
    Deletion,
    Entity,
    Event,
    Model,
    State,
    Stored,
    blueprints,
    cached_view,
)
from stampline.local.functions import App, index
from stampline.testing import InProcessStamp
from stampline.web.exchange import to_json
from stampline.web.views import View


class Write(Command):
    text: str


class Tear(Command):
    pass


class Written(Event):
    text: str


class Torn(Deletion):
    pass


class Note(State):
    text: str


class Shown(Model):
    id: str
    text: str
    # Which call of `show` made it.
    call: int


notes = Entity("note", Note)
by_text = notes.listing("by_text", order_by="text")


@notes.decide
def write(note: Note | None, command: Write) -> Written:
    return Written(text=command.text)


@notes.decide
def tear(note: Note, command: Tear) -> Torn:
    return Torn()


@notes.evolve
def written(note: Note | None, event: Written) -> Note:
    return Note(text=event.text)


def counting():
    calls = []

    def show(note: Stored[Note]) -> Shown:
        calls.append(note.id)
        return Shown(id=note.id, text=note.state.text, call=len(calls))

    return show


def stamp_with(show):
    async def identify(request):
        return Caller(subject="reader", tenant=request.headers.get("tenant", ""))

    api = Api("Notes", root="", identify=identify)
    routes = api.resource("notes", notes, show=show, text_ids=True)
    routes.get(public=True)
    routes.page(by_text, public=True)
    app = func.FunctionApp()
    for blueprint in blueprints(api):
        app.register_functions(blueprint)
    return closing(InProcessStamp(App(Path(), index(app), {"http": {"routePrefix": ""}})))


@pytest.fixture
def stamp():
    with stamp_with(cached_view(counting())) as stamp:
        yield stamp


def test_an_entity_is_shown_once_until_it_changes(stamp):
    for call, text in enumerate(["one", "two"], 1):
        stamp.submit(notes, "a", Write(text=text))
        shown = {"id": "a", "text": text, "call": call}
        assert [stamp.get("/notes/a").json(), *stamp.get("/notes").json()] == [shown, shown]
    stamp.submit(notes, "a", Tear())
    assert (stamp.get("/notes/a").status_code, stamp.get("/notes").json()) == (404, [])


def test_entities_with_one_state_or_one_id_are_kept_apart(stamp):
    written = [("", "a", "same"), ("", "b", "same"), ("t", "a", "other")]
    for tenant, id, text in written:
        stamp.submit(notes, id, Write(text=text), caller=Caller(subject="app", tenant=tenant))
    for tenant, id, text in written * 2:
        shown = stamp.get(f"/notes/{id}", headers={"tenant": tenant}).json()
        assert (shown["id"], shown["text"]) == (id, text)


def test_large_entities_and_later_pages_take_no_room(stamp):
    stamp.submit(notes, "a", Write(text="a" * 5000))
    stamp.submit(notes, "b", Write(text="b"))
    second = stamp.get("/notes?limit=1").headers["Link"][1:].partition(">")[0]
    calls = [stamp.get(path).json()[0]["call"] for path in ["/notes?limit=1", second] * 2]
    assert calls == [2, 3, 4, 5]


def wrapped(show):
    return wraps(show)(lambda note: show(note))


@pytest.mark.parametrize("make", [counting, lambda: wrapped(cached_view(counting()))])
def test_a_show_that_was_not_declared_cached_runs_at_every_read(make):
    with stamp_with(make()) as stamp:
        stamp.submit(notes, "a", Write(text="one"))
        assert [stamp.get("/notes/a").json()["call"] for _ in range(3)] == [1, 2, 3]


def test_the_default_view_runs_a_states_computed_fields_at_every_read():
    calls = count()

    class Ticking(Model):
        @computed_field
        def call(self) -> int:
            return next(calls)

    class Clock(State):
        face: Ticking

    view = View(Entity("clock", Clock), None)
    document = {"entityId": "a", "parentId": None, "state": '{"face": {}}'}
    document |= dict.fromkeys(["version", "format", "createdAt", "updatedAt"], 1)
    assert to_json(view.of(document)) != to_json(view.of(document))
