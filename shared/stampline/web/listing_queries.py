"""A list route's query parameters, which come from its listings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field, create_model
from pydantic.alias_generators import to_camel

from stampline.core.listing import Listing
from stampline.core.model import Model
from stampline.core.ports import KeyRange
from stampline.web.bodies import plain, validated
from stampline.web.exchange import Request
from stampline.web.parameters import Parameter
from stampline.web.problems import invalid


@dataclass(frozen=True, eq=False)
class ListingQuery:
    listing: Listing[Any]
    # Whether `from` and `to` bound the field that it is ordered by.
    ranged: bool

    @cached_property
    def model(self) -> type[BaseModel]:
        listing = self.listing
        fields: dict[str, Any] = {name: (listing.type_of(name), ...) for name in listing.where}
        for name in ("from", "to") if self.ranged else ():
            fields[f"{name}_"] = (listing.type_of(listing.order_by), Field(None, alias=name))
        return create_model("Query", __base__=Model, **fields)

    def keys(self, request: Request, tenant: str, parent_id: str | None) -> KeyRange:
        if not (self.listing.where or self.ranged):
            return self.listing.keys(tenant, parent_id, {}, None, None)
        names = set(map(plain, self.model.model_fields))
        values = vars(
            validated(
                self.model,
                {name: text for name, text in request.query.items() if plain(name) in names},
            )
        )
        where = {name: values[name] for name in self.listing.where}
        return self.listing.keys(tenant, parent_id, where, values.get("from_"), values.get("to_"))


def chosen(queries: Sequence[ListingQuery], request: Request) -> ListingQuery:
    """The one that filters on exactly the fields given, so that no filter is silently ignored."""
    known = {plain(name) for query in queries for name in query.listing.where}
    given = known & set(map(plain, request.query))
    for query in queries:
        if given == set(map(plain, query.listing.where)):
            return query
    choices = (" and ".join(map(to_camel, query.listing.where)) or "nothing" for query in queries)
    raise invalid({"query": f"must filter on {', or on '.join(choices)}"})


def described(queries: Sequence[ListingQuery]) -> list[Parameter]:
    parameters: dict[str, Parameter] = {}
    for query in queries:
        schema = query.model.model_json_schema()
        for name, field in schema["properties"].items():
            field = schema["$defs"][field["$ref"].rpartition("/")[2]] if "$ref" in field else field
            order = to_camel(query.listing.order_by)
            text = {"from": f"The least {order}.", "to": f"Above the greatest {order}."}.get(
                name, "A filter."
            )
            always = all(name in map(to_camel, each.listing.where) for each in queries)
            shape = {key: value for key, value in field.items() if key != "default"}
            parameters[name] = Parameter(name, "query", text, shape, always)
    return list(parameters.values())
