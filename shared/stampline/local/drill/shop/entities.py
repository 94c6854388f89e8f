"""The shop's entities, declared as a user would."""

from stampline.core.entity import Entity
from stampline.core.errors import Rejected
from stampline.core.model import Command, Deletion, Event, State


class Delete(Command):
    pass


class Deleted(Deletion):
    pass


class Add(Command):
    amount: int


class Added(Event):
    amount: int


class Stock(State):
    level: int = 0


stocks = Entity("stock", Stock)


@stocks.decide
def add_stock(stock: Stock, command: Add) -> Added:
    if stock.level + command.amount < 0:
        raise Rejected("OutOfStock", f"Only {stock.level} are left.")
    return Added(amount=command.amount)


@stocks.evolve
def stock_added(stock: Stock, event: Added) -> Stock:
    return Stock(level=stock.level + event.amount)


class Count(Command):
    amount: int


class Counter(State):
    total: int = 0


counters = Entity("counter", Counter, any_region=True)


@counters.decide
def count(counter: Counter, command: Count) -> Added:
    return Added(amount=command.amount)


@counters.evolve
def counted(counter: Counter, event: Added) -> Counter:
    return Counter(total=counter.total + event.amount)


class Save(Command):
    name: str
    price: int


class Edit(Command):
    name: str | None = None
    price: int | None = None


class Saved(Event):
    name: str
    price: int


class Renamed(Event):
    name: str


class Repriced(Event):
    price: int


class Item(State):
    name: str
    price: int


items = Entity("item", Item, any_region=True)
items.listing("by_name", order_by="name")


@items.decide(last_accepted_wins=True)
def save(item: Item | None, command: Save) -> Saved:
    return Saved(name=command.name, price=command.price)


@items.decide(last_accepted_wins=True)
def edit(item: Item, command: Edit) -> list[Renamed | Repriced]:
    events: list[Renamed | Repriced] = []
    if command.name is not None:
        events.append(Renamed(name=command.name))
    if command.price is not None:
        events.append(Repriced(price=command.price))
    return events


@items.decide
def delete_item(item: Item, command: Delete) -> Deleted:
    return Deleted()


@items.evolve
def saved(item: Item | None, event: Saved) -> Item:
    return Item(name=event.name, price=event.price)


@items.evolve
def edited(item: Item, event: Renamed | Repriced) -> Item:
    return Item(**vars(item) | vars(event))


class Write(Command):
    text: str


class Written(Event):
    text: str


class Note(State):
    text: str


notes = Entity("note", Note, parent=items)
notes.listing("newest", order_by="created_at", descending=True)


@notes.decide
def write(note: Note | None, command: Write) -> Written:
    if command.text.endswith("!"):
        raise Rejected("TooLoud", f"{command.text} is too loud.")
    return Written(text=command.text)


@notes.decide
def delete_note(note: Note, command: Delete) -> Deleted:
    return Deleted()


@notes.evolve
def written(note: Note | None, event: Written) -> Note:
    return Note(text=event.text)


class Cast(Command):
    stars: int


class Recast(Command):
    stars: int


class Voted(Event):
    stars: int


class Vote(State):
    stars: int


votes = Entity("vote", Vote, parent=items)
votes.tally("totals", lambda vote: {"votes": 1, "stars": vote.stars})


@votes.decide
def cast(vote: Vote | None, command: Cast) -> Voted:
    return Voted(stars=command.stars)


@votes.decide
def recast(vote: Vote, command: Recast) -> Voted:
    return Voted(stars=command.stars)


@votes.decide
def delete_vote(vote: Vote, command: Delete) -> Deleted:
    return Deleted()


@votes.evolve
def voted(vote: Vote | None, event: Voted) -> Vote:
    return Vote(stars=event.stars)
