"""Checks of settings. Each refusal names the key and what is allowed."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

from hdem_cli.errors import InputError

PASSED_ON = ("window", "net", "seed", "device")
NETS = ("plain", "centred")
DEVICES = ("auto", "cpu", "cuda")


def require(key: str, value: object, is_allowed: bool, allowed: str) -> None:
    if not is_allowed:
        raise InputError(f"{key}={'null' if value is None else value} is not allowed; use {allowed}")


def require_choice(key: str, value: object, choices: Collection[str]) -> None:
    require(key, value, isinstance(value, str) and value in choices, f"one of {', '.join(choices)}")


def require_whole(key: str, value: object, least: int, most: float = math.inf) -> None:
    is_allowed = isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most
    limits = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
    require(key, value, is_allowed, f"a whole number {limits}")


def require_number(key: str, value: object, least: float, most: float = math.inf, *, strict: bool = False) -> None:
    """`strict` excludes the two limits themselves."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    is_allowed = math.isfinite(number) and (least < number < most if strict else least <= number <= most)
    if most == math.inf:
        limits = f"above {least:g}" if strict else f"of {least:g} or more"
    else:
        limits = f"above {least:g} and below {most:g}" if strict else f"from {least:g} to {most:g}"
    require(key, value, is_allowed, f"a number {limits}")


def method_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The method's own settings, with the command's in place of those of the same name."""
    # Also for a method that has no such setting: an impossible value is a slip either way.
    if settings.get("window") is not None:
        require_whole("window", settings["window"], 1)
    for key, choices in (("net", NETS), ("device", DEVICES)):
        if settings.get(key) is not None:
            require_choice(key, settings[key], choices)
    own = dict(settings["method"])
    return own | {key: settings[key] for key in PASSED_ON if key in own and settings.get(key) is not None}
