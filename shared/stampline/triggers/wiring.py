"""Which backend and keys the functions run on."""

import logging
import os
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from stampline.adapters.settings import OPERATOR_KEY, WRITE_KEY, BadSetting, Settings
from stampline.core.backend import Backend
from stampline.core.entity import Entity
from stampline.core.errors import InvalidWorkload
from stampline.core.stamp import Stamp, by_name
from stampline.web.access import Gate, Identify, Keys
from stampline.web.bearer import BearerTokens
from stampline.web.exchange import Request

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Environment:
    backend: Backend
    keys: Keys
    tokens: Identify | None = None


# Set by the local host around every invocation, and by nothing that an app setting can reach.
hosted_in: ContextVar[Environment] = ContextVar("hosted_in")


@cache
def _in_azure() -> Environment:
    """One for the whole worker, made on its event loop. The SDKs are loaded only here."""
    from stampline.adapters.azure_backend import AzureServices

    settings = Settings(os.environ)
    keys = Keys(_key_list(settings, WRITE_KEY), _key_list(settings, OPERATOR_KEY))
    return Environment(AzureServices(settings).backend(), keys, _entra_tokens(settings))


def _entra_tokens(settings: Settings) -> Identify | None:
    from stampline.adapters.entra_keys import EntraKeys

    try:
        entra = settings.entra
    except BadSetting as error:
        log.error("Tokens are refused: %s", error)

        async def refuse(request: Request) -> None:
            # Ignoring a token would serve its caller another tenant's public routes.
            if "authorization" in request.headers:
                raise BadSetting("the settings for Microsoft Entra are wrong")

        return refuse
    return entra and BearerTokens(*entra, signing_key=EntraKeys(entra.authority).get)


def _key_list(settings: Settings, name: str) -> str:
    try:
        if keys := settings.get(name):
            return keys
        log.warning("The setting %s is missing, so no key opens its routes", name)
    except BadSetting as error:
        log.error("Routes are closed: %s", error)
    return ""


class Wiring:
    """Builds a stamp at its first invocation, because indexing must open no connection."""

    def __init__(self, entities: Sequence[Entity[Any]], identify: Identify | None = None) -> None:
        self._identify = identify
        self._entities = by_name(entities).values()
        self._stamps: dict[Environment, Stamp] = {}
        self._gates: dict[Environment, Gate] = {}
        _wired.update(dict.fromkeys(self._entities, self))

    @property
    def environment(self) -> Environment:
        return hosted_in.get(None) or _in_azure()

    @property
    def gate(self) -> Gate:
        environment = self.environment
        if environment not in self._gates:
            self._gates[environment] = Gate(environment.keys, environment.tokens, self._identify)
        return self._gates[environment]

    @property
    def stamp(self) -> Stamp:
        environment = self.environment
        if environment not in self._stamps:
            self._stamps[environment] = Stamp(environment.backend, self._entities)
        return self._stamps[environment]


_wired: dict[Entity[Any], Wiring] = {}


def stamp_of(entity: Entity[Any]) -> Stamp:
    if entity not in _wired:
        raise InvalidWorkload(
            f"{entity.name} is not among the entities of an Api given to blueprints()"
        )
    return _wired[entity].stamp
