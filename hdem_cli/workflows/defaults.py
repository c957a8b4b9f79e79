"""A command's defaults for its Python call, read from the one place where they are written."""

from typing import Any

import yaml

from hdem_cli.resources import CONF


def command_defaults(command: str) -> dict[str, Any]:
    """Hydra takes `system` for the name of a config group, so its default stands in the defaults list."""
    config = yaml.safe_load((CONF / f"{command}.yaml").read_text(encoding="utf-8"))
    [system] = (entry["optional system"] for entry in config["defaults"] if "optional system" in entry)
    return config | {"system": system}
