"""Reading a workload's commands, events and states as an earlier or a later release wrote them."""

import json
from functools import cache
from typing import Any, TypeVar

from pydantic import ValidationError

from stampline.core.errors import NewerFormat
from stampline.core.model import Command, Versioned

Stored = TypeVar("Stored", bound=Versioned)


def dump(value: Versioned) -> str:
    """Without pydantic's warnings, which quote values."""
    return value.model_dump_json(by_alias=True, round_trip=True, warnings=False)


def dump_command(command: Command) -> dict[str, Any]:
    """A field that was not given stays unset, unless its default is made anew each time."""
    unset = _without_factory(type(command)) - command.model_fields_set
    return command.model_dump(
        mode="json", by_alias=True, round_trip=True, warnings=False, exclude=unset or None
    )


@cache
def _without_factory(model: type[Command]) -> set[str]:
    return {name for name, field in model.model_fields.items() if not field.default_factory}


def load(model: type[Stored], content: str | dict[str, Any], version: int) -> Stored:
    """Raises `NewerFormat` rather than drop what a later release has added."""
    if version != model.schema_version:
        require_known(model, version)
        data = json.loads(content) if isinstance(content, str) else dict(content)
        for older in range(version, model.schema_version):
            data = model.upgrade(data, older)
        return model.model_validate(data)
    try:
        if isinstance(content, str):
            return model.model_validate_json(content, extra="forbid")
        return model.model_validate(content, extra="forbid")
    except ValidationError as error:
        unknown = [each["loc"][-1] for each in error.errors() if each["type"] == "extra_forbidden"]
        if unknown:
            raise NewerFormat(
                f"{model.__name__} has no field {str(unknown[0])[:40]!r} in this release. If it was"
                " removed, raise schema_version"
            ) from None
        raise


def require_known(model: type[Versioned], version: int) -> None:
    if version > model.schema_version:
        raise NewerFormat(f"version {version} of {model.__name__} is newer than this release's")
