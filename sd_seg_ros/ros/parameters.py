"""`Settings` dataclasses as a node's parameters."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Mapping
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from sd_seg_ros.ros.parameter_files import ROS_OWN, missed_sections
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.settings import Setting, Settings, unknown_name

log = logging.getLogger(__name__)


class Parameters:
    """Declares groups of settings, each under its prefix, and keeps them checked.

    The node must be made with `automatically_declare_parameters_from_overrides`: that is the
    only public way to see a misspelt name, which ROS would ignore in silence.
    """

    def __init__(self, node: Node, *groups: tuple[str, Settings]) -> None:
        self.groups: dict[type, Settings] = {type(settings): settings for _, settings in groups}
        self._node = node
        self._homes = {
            prefix + name: (type(settings), name)
            for prefix, settings in groups
            for name in settings.definitions()
        }
        self._live = {
            name: (kind, field)
            for name, (kind, field) in self._homes.items()
            if kind.definitions()[field].live
        }
        # Sees new values and the names that were set, and may refuse them with an InputError.
        self.on_change: Callable[[Mapping[type, Any], set[str]], None] = lambda groups, names: None

        for warning in missed_sections(sys.argv, node.get_fully_qualified_name()):
            log.warning("%s", warning)
        given = {name: each.value for name, each in node.get_parameters_by_prefix("").items()}
        for name in [name for name in given if name not in self._homes]:
            del given[name]
            if not name.startswith(ROS_OWN):
                log.warning("%s (it is ignored)", unknown_name(name, list(self._homes)))
        self.groups, self.given = self._with(given), set(given)
        for name, (kind, field) in self._homes.items():
            if name in given:
                node.undeclare_parameter(name)
            value, descriptor = getattr(self[kind], field), _describe(kind.definitions()[field])
            node.declare_parameter(name, value, descriptor, ignore_override=True)
        node.add_on_set_parameters_callback(self._set)

    def __getitem__(self, kind: type) -> Any:
        return self.groups[kind]

    def show(self, parameters: list[Parameter]) -> None:
        """Sets values that are in force already, so `on_change` is not called."""
        on_change, self.on_change = self.on_change, lambda groups, names: None
        self._node.set_parameters_atomically(parameters)
        self.on_change = on_change

    def live_values(self, groups: Mapping[type, Any]) -> dict[str, Any]:
        """The values of the parameters that can be changed while the node runs, by name."""
        return {name: getattr(groups[kind], field) for name, (kind, field) in self._live.items()}

    def _with(self, values: Mapping[str, Any]) -> dict[type, Settings]:
        changes: dict[type, dict[str, Any]] = {kind: {} for kind in self.groups}
        for name, value in values.items():
            kind, field = self._homes[name]
            changes[kind][field] = kind.definitions()[field].parse(name, value)
        return {kind: settings.updated(changes[kind]) for kind, settings in self.groups.items()}

    def _set(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            groups = self._with({p.name: p.value for p in parameters if p.name in self._homes})
            self.on_change(groups, {each.name for each in parameters})
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.groups = groups
        return SetParametersResult(successful=True)


def _describe(setting: Setting) -> ParameterDescriptor:
    # Typing is dynamic so that 10, 10.0 and "10" all get as far as `Setting.parse`.
    descriptor = ParameterDescriptor(
        description=setting.help,
        additional_constraints=setting.allowed,
        read_only=not setting.live,
        dynamic_typing=True,
    )
    if type(setting.default) is int:
        low, high = int(setting.low), int(setting.high)
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    elif type(setting.default) is float:
        limits = FloatingPointRange(from_value=float(setting.low), to_value=float(setting.high))
        descriptor.floating_point_range = [limits]
    return descriptor
