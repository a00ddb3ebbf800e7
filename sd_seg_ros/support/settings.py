"""A setting has one definition: its default, check, ROS descriptor and help all come from it."""

from __future__ import annotations

import dataclasses
import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from sd_seg_ros.support.errors import InputError

Value = TypeVar("Value", bool, int, float, str)
S = TypeVar("S", bound="Settings")


@dataclass(frozen=True)
class Setting:
    """What one setting means and which values it takes. Its type is that of its default."""

    default: bool | int | float | str
    help: str
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    live: bool = False  # can be changed while a node runs

    @property
    def allowed(self) -> str:
        """The allowed values in words, for error messages and ROS descriptors."""
        if isinstance(self.default, bool):
            return "true or false"
        if isinstance(self.default, str):
            return f"one of {', '.join(self.choices)}" if self.choices else "text"
        return f"{self.low} to {self.high}"

    def parse(self, name: str, value: Any) -> Any:
        """The value in the setting's type. 10, 10.0 and "10" are all the same whole number."""
        refusal = InputError(f"{name} must be {self.allowed}, got {value!r}")
        if isinstance(self.default, bool):
            if str(value).lower() not in ("true", "false"):
                raise refusal
            return str(value).lower() == "true"
        if isinstance(self.default, str):
            if isinstance(value, list) and all(isinstance(each, str) for each in value):
                value = ",".join(value)  # as YAML reads [front, rear]
            if not isinstance(value, str) or (self.choices and value not in self.choices):
                raise refusal
            return value
        try:
            number = float(str(value))  # by way of text, so that True is no number
        except ValueError:
            raise refusal from None
        if not self.low <= number <= self.high:
            raise refusal
        if isinstance(self.default, int) and not number.is_integer():
            raise InputError(f"{name} must be a whole number, got {value!r}")
        return type(self.default)(number)


def setting(
    default: Value,
    help: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    choices: tuple[str, ...] = (),
    live: bool = False,
) -> Value:
    """Declares a field of a `Settings` dataclass."""
    definition = Setting(default, help, low, high, choices, live)
    return dataclasses.field(default=default, metadata={"setting": definition})


@dataclass(frozen=True)
class Settings:
    """The base of frozen dataclasses whose fields are settings, checked on construction."""

    def __post_init__(self) -> None:
        for name, definition in self.definitions().items():
            object.__setattr__(self, name, definition.parse(name, getattr(self, name)))

    @classmethod
    def definitions(cls) -> dict[str, Setting]:
        return {field.name: field.metadata["setting"] for field in dataclasses.fields(cls)}

    @classmethod
    def complete(cls: type[S], values: Mapping[str, Any]) -> S:
        """Builds the settings from stored values. A missing value is an error, not a default."""
        settings = cls().updated(values)
        if missing := [name for name in cls.definitions() if name not in values]:
            raise InputError(f"{missing[0]} is missing")
        return settings

    def updated(self: S, values: Mapping[str, Any]) -> S:
        """A checked copy with some values changed."""
        for name in values:
            if name not in self.definitions():
                raise InputError(unknown_name(str(name), list(self.definitions())))
        return dataclasses.replace(self, **values)


def unknown_name(name: str, known: list[str]) -> str:
    """Says that a setting does not exist, and which one may have been meant."""
    close = difflib.get_close_matches(name, known, n=1)
    return f"there is no setting {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")
