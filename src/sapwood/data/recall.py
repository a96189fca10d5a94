"""Read a model's `source_`, which a user may have set to anything."""

from typing import Any


def recall(source: Any, key: str, kind: type) -> Any:
    """The part under `key` if it is of this kind, or else an empty one."""
    value = source.get(key) if isinstance(source, dict) else None
    return value if isinstance(value, kind) else kind()
