"""A command that may create its entity is first tried without reading it."""

from contextlib import closing

import pytest

from catalog.comments import AddComment
from stampline import Command, Entity, Event, Rejected, State
from stampline.core.entity import Ref
from stampline.core.operation import made_up_id
from tests.support.pipeline import ITEM, comment
from tests.support.regions import Regions


class Count(Command):
    by: int
    # What to do about taking from a basket that is not there.
    rejects: bool = False


class Counted(Event):
    by: int


class Basket(State):
    size: int


baskets = Entity("basket", Basket, any_region=True)
BASKET = Ref(baskets, "b")


@baskets.decide
def count(basket: Basket | None, command: Count) -> Counted | None:
    if basket is None and command.by < 0:
        if command.rejects:
            raise Rejected("NoBasket", "There is nothing to take from.")
        return None
    return Counted(by=command.by)


@baskets.evolve
def counted(basket: Basket | None, event: Counted) -> Basket:
    return Basket(size=event.by + (basket.size if basket else 0))


@pytest.mark.parametrize("rejects", [True, False])
async def test_an_any_region_entity_that_exists_is_never_taken_for_absent(rejects):
    with closing(Regions([baskets])) as regions:
        east, take = regions.east, Count(by=-1, rejects=rejects)
        assert (await east.send(BASKET, take)).state == ("Failed" if rejects else "Succeeded")
        await east.send(BASKET, Count(by=5))
        assert (await east.send(BASKET, take)).state == "Succeeded"
        assert (await east.state(BASKET)).size == 4


async def test_a_new_child_costs_a_point_read_of_its_parent(regions, monkeypatch):
    east, asked = regions.east, []
    read = east.raw_store.read
    monkeypatch.setattr(east.raw_store, "read", lambda *call: asked.append(call[2]) or read(*call))
    new, command = comment(made_up_id("op")), AddComment(author_name="A", text="Good.")
    await east.accept(new, command, "op")
    await east.run()
    assert asked == [[ITEM.document_id]]
    assert (await east.send(new, command, operation="op")).state == "Succeeded"
    assert [each["type"] for each in await east.events()].count("CommentAdded") == 1
