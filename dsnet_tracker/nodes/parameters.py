"""A settings class as the ROS parameters of a node."""

from collections.abc import Callable, Container
from typing import Any, Generic

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from dsnet_tracker.core.errors import DSNetError, SettingsError
from dsnet_tracker.core.settings import SettingsT, flatten_mapping

_BOUNDS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
LAUNCH_ARGUMENT_PREFIX = "launch_arguments."
"""A launch file's `<param>` always overrides the parameter file. So the launch files pass each
argument as text under this prefix, and it overrides its parameter only if it is not empty."""


class ParameterManager(Generic[SettingsT]):
    """Declares every setting, and keeps `settings` equal to the accepted parameter values.

    `apply_settings` receives new settings first, and rejects them by raising a `DSNetError`.
    """

    def __init__(
        self,
        node: Node,
        settings_class: type[SettingsT],
        read_only: Container[str],
        apply_settings: Callable[[SettingsT], None] | None = None,
    ) -> None:
        self._settings_class, self._apply_settings = settings_class, apply_settings
        overrides = _read_overrides(node)
        fields = {entry.name: entry.field for entry in settings_class().list_entries()}
        self.settings = settings_class.parse(
            {name: overrides[name] for name in overrides.keys() & fields}
        )
        self._values = flatten_mapping(self.settings.model_dump(mode="json"))
        for name, field in fields.items():
            bounds = [
                f"{sign} {getattr(rule, key):g}"
                for rule in field.metadata
                for key, sign in _BOUNDS.items()
                if hasattr(rule, key)
            ]
            descriptor = ParameterDescriptor(
                description=" ".join((field.description or "").split()),
                additional_constraints=", ".join(bounds),
                read_only=name in read_only,
                dynamic_typing=True,  # so that 2 serves for 2.0: the settings check the type
            )
            node.declare_parameter(name, self._values[name], descriptor, ignore_override=True)
        node.add_on_set_parameters_callback(self._on_set_parameters)
        for name in sorted(overrides):  # ROS itself ignores a misspelt name silently
            if not node.has_parameter(name) and not name.startswith("qos_overrides."):
                node.get_logger().warning(f"ignoring the unknown parameter '{name}'")

    def _on_set_parameters(self, parameters: list[Any]) -> SetParametersResult:
        changes = {each.name: _get_value(each) for each in parameters if each.name in self._values}
        if changes:
            try:
                settings = self._settings_class.parse(self._values | changes)
                if self._apply_settings:
                    self._apply_settings(settings)
            except DSNetError as error:
                return SetParametersResult(successful=False, reason=str(error))
            self.settings, self._values = settings, self._values | changes
        return SetParametersResult(successful=True)


def _read_overrides(node: Node) -> dict[str, Any]:
    """Return the parameter values given at start-up, with the launch arguments applied."""
    # rclpy has no public way to list them.
    given = {name: _get_value(parameter) for name, parameter in node._parameter_overrides.items()}
    overrides = {n: v for n, v in given.items() if not n.startswith(LAUNCH_ARGUMENT_PREFIX)}
    for name in given.keys() - overrides.keys():
        if given[name] != "":
            overrides[name.removeprefix(LAUNCH_ARGUMENT_PREFIX)] = given[name]
    if isinstance(text := overrides.get("use_sim_time"), str):  # declared by rclpy itself
        if text.lower() not in ("true", "false"):
            raise SettingsError(f"use_sim_time is {text!r}; expected true or false")
        node.set_parameters([Parameter("use_sim_time", value=text.lower() == "true")])
    return overrides


def _get_value(parameter: Any) -> Any:
    value = parameter.value
    return value.tolist() if hasattr(value, "tolist") else value
