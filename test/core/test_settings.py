import contextlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from dsnet_tracker.core.errors import SettingsError
from dsnet_tracker.core.settings import Settings, read_setting_values


class Inner(Settings):
    rate: float = Field(0.5, gt=0, le=1)
    """Learning rate."""
    side: int = 4


class Outer(Settings):
    inner: Inner = Inner(side=8)
    name: str = "a"


def make_alias_chain(depth, width):
    lines = (f"a{n + 1}: &a{n + 1} [{f'*a{n},' * width}]" for n in range(depth))
    return "\n".join(["a0: &a0 [1]", *lines])


def test_nested_and_dotted_names_are_equivalent():
    nested, dotted = Outer.parse({"inner": {"rate": 0.1}}), Outer.parse({"inner.rate": 0.1})
    assert nested == dotted == Outer(inner=Inner(rate=0.1, side=8))


def test_entries_have_names_values_and_descriptions():
    entries = list(Outer().list_entries())
    assert [entry[:2] for entry in entries] == [
        ("inner.rate", 0.5),
        ("inner.side", 8),
        ("name", "a"),
    ]
    assert entries[0].field.description == "Learning rate."


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"inner.rat": 1}, "unknown setting 'inner.rat'; did you mean 'inner.rate'"),
        ({"inner": 3}, "unknown setting 'inner'"),
        ({"inner.rate": 2}, "'inner.rate' cannot be 2: .*less than or equal to 1"),
        ({"inner.rate": float("nan")}, "'inner.rate' cannot be nan"),
        ({"inner.side": 1.5}, "'inner.side' cannot be 1.5"),
    ],
)
def test_invalid_setting_error_names_key_and_value(values, reason):
    with pytest.raises(SettingsError, match=reason):
        Outer.parse(values)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_overrides_take_precedence_over_file(tmp_path, encoding):
    file = tmp_path / "settings.yaml"
    file.write_text("# é\r\ninner:\r\n  rate: 1e-3\r\n  side: 2\r\n", encoding)
    parsed = Outer.parse(read_setting_values(file, ["inner.side = 6", "name=b=c"]))
    assert parsed == Outer(inner=Inner(rate=0.001, side=6), name="b=c")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a: [1", "not valid YAML"),
        ("- 1", "must hold 'name: value' lines"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        ("a: 2027-02-30", "not valid YAML: day .*range"),
        ("a: !!bool maybe", "not valid YAML"),
        ("a: &a {b: *a}", r"line 1: the alias \*a refers to itself"),
        ("a: " + "[" * 100_000, "deeper than 32 levels"),
        (make_alias_chain(30, 9), "line 6: it expands to more than 100000 values"),
        (make_alias_chain(2000, 1), "line 32: nesting is deeper"),
        ("#" * 300_000, "exceeds the limit of 256 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_yaml_raises_one_line_error(tmp_path, text, reason):
    (tmp_path / "invalid.yaml").write_text(text)
    with pytest.raises(SettingsError, match=reason) as caught:
        read_setting_values(tmp_path / "invalid.yaml")
    assert "\n" not in str(caught.value)


def test_missing_file_and_malformed_override_raise(tmp_path):
    with pytest.raises(SettingsError, match=r"cannot read .*missing\.yaml"):
        read_setting_values(tmp_path / "missing.yaml")
    with pytest.raises(SettingsError, match="name=value"):
        read_setting_values(None, ["rate"])


@given(st.floats(1e-9, 1), st.integers(), st.text())
def test_settings_round_trip_through_overrides(rate, side, name):
    settings = Outer(inner=Inner(rate=rate, side=side), name=name)
    overrides = [f"{entry.name}={yaml.safe_dump(entry.value)}" for entry in settings.list_entries()]
    assert Outer.parse(read_setting_values(None, overrides)) == settings


def test_alias_is_the_external_name():
    class Aliased(Settings):
        timeout: int = Field(3, alias="patience")

    assert Aliased.parse({"patience": 5}) == Aliased(timeout=5)
    assert Aliased(timeout=5).model_dump() == {"patience": 5}
    assert [entry.name for entry in Aliased().list_entries()] == ["patience"]


def test_appended_line_takes_precedence(tmp_path):
    text = "inner.rate: 0.1\ninner: {<<: &base {side: 2}, rate: 0.2}  # note\ninner.rate: 0.3\n"
    (tmp_path / "settings.yaml").write_text(text)
    assert read_setting_values(tmp_path / "settings.yaml") == {"inner.rate": 0.3, "inner.side": 2}


YAML_TOKENS = [
    *"[]{}:,-?\n 1a",
    ": ",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "!!set ",
    "!!map ",
    "2027-13-01",
]


@given(st.lists(st.sampled_from(YAML_TOKENS)).map("".join))
def test_arbitrary_yaml_raises_only_settings_error(text):
    with contextlib.suppress(SettingsError):
        assert isinstance(Outer.parse(read_setting_values(None, [f"inner={text}"])), Outer)
