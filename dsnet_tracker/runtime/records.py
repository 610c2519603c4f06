"""Conversion between nested records of arrays and flat mappings with dotted names."""

from collections import abc
from typing import Any, TypeVar

RecordT = TypeVar("RecordT")


def flatten_record(record: Any, name: str = "") -> dict[str, Any]:
    """Return the leaves of nested named tuples and dictionaries by dotted name, without `None`s."""
    if not isinstance(record, tuple | dict):
        return {} if record is None else {name: record}
    leaves: dict[str, Any] = {}
    for key, value in _get_fields(record).items():
        leaves |= flatten_record(value, f"{name}.{key}" if name else key)
    return leaves


def replace_leaves(record: RecordT, leaves: abc.Mapping[str, Any], name: str = "") -> RecordT:
    """Return a record with the structure of `record` and the values of `leaves`."""
    result: Any = None
    if isinstance(record, tuple | dict):
        fields = {
            key: replace_leaves(value, leaves, f"{name}.{key}" if name else key)
            for key, value in _get_fields(record).items()
        }
        result = type(record)(**fields)
    elif record is not None:
        result = leaves[name]
    return result  # type: ignore[no-any-return]


def map_record(function: abc.Callable[[Any], Any], record: RecordT) -> RecordT:
    """Return `record` with `function` applied to each leaf."""
    leaves = {name: function(leaf) for name, leaf in flatten_record(record).items()}
    return replace_leaves(record, leaves)


def _get_fields(record: Any) -> abc.Mapping[str, Any]:
    return record if isinstance(record, dict) else record._asdict()
