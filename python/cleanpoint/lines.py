"""Keys and values as the JSON Lines that `verify` reads. Base64 carries any bytes unchanged."""

import json
from base64 import b64encode
from collections.abc import Iterable

Data = str | bytes


def of_state(writes: Iterable[tuple[Data, Data | None]]) -> str:
    return "".join(json.dumps(_field("key", key) | _field("value", value)) + "\n" for key, value in writes)


def of_keys(keys: Iterable[Data]) -> str:
    if isinstance(keys, str | bytes):
        # Iterating would list its letters, and the assertion would pass since no topic holds those.
        raise TypeError("absent takes a list of keys or a pathlib.Path, and not one string")
    return "".join(json.dumps(_field("key", key)) + "\n" for key in keys)


def _field(name: str, data: Data | None) -> dict[str, str | None]:
    if isinstance(data, bytes):
        return {f"{name}_base64": b64encode(data).decode()}
    return {name: data}
