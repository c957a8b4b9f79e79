"""The bundled `conf/` and `data/` folders, and the methods and estimators that `conf/` describes."""

from collections.abc import Mapping
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from hdem_cli.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds both folders inside the package; a checkout holds them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
CONF = _ROOT / "conf"
DATA = _ROOT / "data"
BUNDLED = "bundled:"


def locate(name: str) -> Path:
    """A prefix marks a file in data/, so that one of the same name in the current folder is never taken for it."""
    return DATA / name.removeprefix(BUNDLED) if name.startswith(BUNDLED) else Path(name)


def choices(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def load(group: str, name: str, **settings: Any) -> Any:
    """Build what `conf/<group>/<name>.yaml` describes, with `settings` in place of its defaults."""
    from omegaconf import OmegaConf

    if name not in choices(group):
        raise InputError(f"{group}={name} is unknown; choose from {', '.join(choices(group))}")
    described: Any = OmegaConf.to_container(OmegaConf.load(CONF / group / f"{name}.yaml"), resolve=True)
    if unknown := sorted(settings.keys() - described.keys()):
        raise InputError(f"{group}={name} has no setting {unknown[0]}")
    return build(described | settings)


def build(described: Mapping[str, Any]) -> Any:
    """Call the `_target_` of a resolved config with its other keys."""
    settings = dict(described)
    if not isinstance(target := settings.pop("_target_", None), str):
        raise InputError("this choice's YAML file needs a line `_target_: module.Class`")
    try:
        constructor = resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"_target_={target} cannot be imported: {error}") from error
    try:
        signature(constructor).bind(**settings)
    except TypeError as error:
        raise InputError(f"the settings do not fit _target_={target}: {error}") from error
    return constructor(**settings)
