"""Hashes that are the same at every stamp and in every release."""

from hashlib import sha256


def short_hash(*parts: str | int | None) -> str:
    """128 bits, in hex. Each part's length goes before it, so parts cannot run into each other."""
    text = "".join([f"{len(part)}:{part}" for part in map(str, parts)])
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def derived_id(*scope: str) -> str:
    """A GUID that is the same for the same scope."""
    return as_guid(short_hash(*scope), version=8)


def as_guid(digits: str, version: int) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{version}{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"
