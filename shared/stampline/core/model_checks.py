"""Field declarations that would not survive being stored, found at start-up."""

from collections.abc import Iterator
from functools import cache
from typing import get_args

from pydantic import BaseModel, SecretBytes, SecretStr

from stampline.core.errors import InvalidWorkload


def classes_in(annotation: object) -> Iterator[type]:
    """The classes in an annotation such as `A | list[B] | None`."""
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from classes_in(argument)
    elif isinstance(annotation, type):
        yield annotation


@cache
def check_storable(model: type[BaseModel], within: tuple[type, ...] = ()) -> None:
    for name, field in model.model_fields.items():
        where = f"{model.__name__}.{name}"
        if (field.validation_alias or name) != (field.serialization_alias or name):
            raise InvalidWorkload(f"{where} must be written as it is read: use one `alias`")
        for kind in classes_in(field.annotation):
            if issubclass(kind, SecretStr | SecretBytes):
                raise InvalidWorkload(f"{where} is a secret, which would be stored as asterisks")
            if issubclass(kind, BaseModel) and kind not in within:
                check_storable(kind, (*within, model))
