"""YAML parsing with limits on size, nesting and alias expansion."""

from pathlib import Path
from typing import Any

import yaml

from dsnet_tracker.core.errors import InputError

MAX_BYTES = 2**18
MAX_DEPTH = 32
MAX_NODE_COUNT = 100_000
"""Scalars, sequences and mappings, counted with every alias expanded."""


class _OrderedLoader(yaml.SafeLoader):
    """Gives a repeated key the position of its last occurrence, so that an appended line wins."""

    def construct_ordered_mapping(self, node: yaml.MappingNode) -> dict[Any, Any]:
        values = self.construct_mapping(node, deep=True)
        reversed_keys = dict.fromkeys(self.construct_object(key) for key, _ in node.value[::-1])
        return {key: values[key] for key in reversed(reversed_keys)}


_OrderedLoader.add_constructor("tag:yaml.org,2002:map", _OrderedLoader.construct_ordered_mapping)


def read_yaml(path: Path, max_bytes: int = MAX_BYTES) -> Any:
    """Parse a YAML file of at most `max_bytes` bytes, or raise `InputError`."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > max_bytes:
        raise InputError(f"{path} exceeds the limit of {max_bytes // 1024} KiB for this YAML file")
    return parse_yaml(content, str(path))


def parse_yaml(content: bytes | str, source_name: str) -> Any:
    """Parse one YAML document, or raise a one-line `InputError` that names `source_name`."""
    try:
        _check_limits(content)
        return yaml.load(content, _OrderedLoader)
    # PyYAML's scalar constructors raise built-in errors, as for the date 2027-02-30.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        reason = " ".join(str(error).split())[:400]
        raise InputError(f"{source_name} is not valid YAML: {reason}") from None


def _check_limits(content: bytes | str) -> None:
    """Measure the expanded document from its event stream, before any object is constructed."""
    anchors: dict[str, tuple[int, int] | None] = {}  # Node count and height; None while open.
    open_anchors: list[tuple[str | None, int]] = []  # Anchor and node count at the node's start.
    heights, node_count = [0], 0
    for event in yaml.parse(content, yaml.SafeLoader):
        location = f"line {event.start_mark.line + 1}" if event.start_mark else ""
        if isinstance(event, yaml.AliasEvent):
            if (extent := anchors.get(event.anchor or "", (1, 0))) is None:
                raise ValueError(f"{location}: the alias *{event.anchor} refers to itself")
            node_count += extent[0]
            heights[-1] = max(heights[-1], extent[1])
        elif isinstance(event, yaml.CollectionStartEvent):
            if event.anchor:
                anchors[event.anchor] = None
            open_anchors.append((event.anchor, node_count))
            heights.append(0)
            node_count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start_count), height = open_anchors.pop(), heights.pop() + 1
            heights[-1] = max(heights[-1], height)
            if anchor:
                anchors[anchor] = node_count - start_count, height
        elif isinstance(event, yaml.ScalarEvent):
            node_count += 1
        if len(open_anchors) + heights[-1] > MAX_DEPTH:
            raise ValueError(f"{location}: nesting is deeper than {MAX_DEPTH} levels")
        if node_count > MAX_NODE_COUNT:
            raise ValueError(f"{location}: it expands to more than {MAX_NODE_COUNT} values")
