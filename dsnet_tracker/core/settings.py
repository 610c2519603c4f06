"""The base of all settings classes, and their forms as YAML files, overrides and flat lists."""

import difflib
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pydantic
from pydantic.fields import FieldInfo

from dsnet_tracker.core.errors import InputError, SettingsError
from dsnet_tracker.core.yaml_files import parse_yaml, read_yaml

SettingsT = TypeVar("SettingsT", bound="Settings")


class Settings(pydantic.BaseModel):
    """A frozen group of settings. The docstring under each field is its description.

    A field's `alias`, if it has one, is its key in files, overrides, parameters and dumps.
    """

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    @classmethod
    def parse(cls: type[SettingsT], values: Mapping[str, Any]) -> SettingsT:
        """Validate the defaults, overridden by `values`: nested mappings or dotted names."""
        defaults = cls.model_construct()
        default_values = {entry.name: entry.value for entry in defaults.list_entries()}
        overrides = flatten_mapping(values)
        for name in overrides.keys() - default_values.keys():
            close_matches = difflib.get_close_matches(name, default_values, n=1)
            hint = f"; did you mean '{close_matches[0]}'?" if close_matches else ""
            raise SettingsError(f"unknown setting '{name}'{hint}")
        try:
            return cls.model_validate(_nest_dotted_names(default_values | overrides))
        except pydantic.ValidationError as error:
            first_error = error.errors()[0]
            name = ".".join(str(part) for part in first_error["loc"])
            value = reprlib.repr(first_error["input"])
            subject = f"setting '{name}' cannot be {value}" if name else "settings"
            reason = first_error["msg"].removeprefix("Value error, ")
            raise SettingsError(f"{subject}: {reason}") from None

    def list_entries(self, prefix: str = "") -> Iterator["SettingEntry"]:
        """Yield each leaf setting under its dotted name, for ROS parameters and the docs."""
        for attribute, field in type(self).model_fields.items():
            name, value = field.alias or attribute, getattr(self, attribute)
            if isinstance(value, Settings):
                yield from value.list_entries(f"{prefix}{name}.")
            else:
                yield SettingEntry(prefix + name, value, field)


class SettingEntry(NamedTuple):
    """One setting: its dotted name, its value, and its declaration."""

    name: str
    value: Any
    field: FieldInfo


def flatten_mapping(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Convert nested mappings to one mapping with dotted names."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten_mapping(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _nest_dotted_names(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for dotted_name, value in flat.items():
        *groups, name = dotted_name.split(".")
        level = nested
        for group in groups:
            level = level.setdefault(group, {})
        level[name] = value
    return nested


def read_setting_values(path: Path | None, overrides: Iterable[str] = ()) -> dict[str, Any]:
    """Read a YAML file, if any, and apply `name=value` overrides. Keys are dotted names."""
    try:
        content = None if path is None else read_yaml(path)
        if not isinstance(content, dict | None):
            raise SettingsError(f"{path} must hold 'name: value' lines")
        values = flatten_mapping(content or {})
        for override in overrides:
            name, separator, text = override.partition("=")
            if not separator:
                raise SettingsError(f"'{override}' is not of the form name=value")
            values |= flatten_mapping({name.strip(): parse_yaml(text, reprlib.repr(override))})
    except InputError as error:
        raise SettingsError(str(error)) from None
    return values
