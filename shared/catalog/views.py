"""What clients see. The names are those of Microsoft's Azure Mission-Critical reference app."""

from collections import Counter
from datetime import datetime
from decimal import Decimal

from catalog.comments import Comment
from catalog.items import Item
from catalog.ratings import Rating
from stampline import Model, Stored, cached_view


class ListedItem(Model):
    id: str
    name: str
    image_url: str | None = None
    price: Decimal
    last_updated: datetime


class CatalogItem(ListedItem):
    description: str


class ItemComment(Model):
    id: str
    catalog_item_id: str | None
    author_name: str
    text: str
    creation_date: datetime


class ItemRating(Model):
    id: str
    catalog_item_id: str | None
    rating: int
    creation_date: datetime


class RatingSummary(Model):
    average_rating: float
    number_of_votes: int


@cached_view
def listed_item(item: Stored[Item]) -> ListedItem:
    return ListedItem(
        id=item.id,
        name=item.state.name,
        image_url=item.state.image_url or None,
        price=item.state.price,
        last_updated=item.updated_at,
    )


@cached_view
def catalog_item(item: Stored[Item]) -> CatalogItem:
    return CatalogItem(**vars(listed_item(item)), description=item.state.description)


@cached_view
def item_comment(comment: Stored[Comment]) -> ItemComment:
    return ItemComment(
        id=comment.id,
        catalog_item_id=comment.parent_id,
        author_name=comment.state.author_name,
        text=comment.state.text,
        creation_date=comment.created_at,
    )


@cached_view
def item_rating(rating: Stored[Rating]) -> ItemRating:
    return ItemRating(
        id=rating.id,
        catalog_item_id=rating.parent_id,
        rating=rating.state.rating,
        creation_date=rating.created_at,
    )


def rating_summary(totals: Counter[str]) -> RatingSummary:
    votes = totals["votes"]
    return RatingSummary(
        average_rating=totals["stars"] / votes if votes else 0, number_of_votes=votes
    )
