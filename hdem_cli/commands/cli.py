"""The `hdem` command: take the sub-command off the arguments and hand the rest to Hydra."""

import sys
from importlib import import_module

from hdem_cli.errors import InputError
from hdem_cli.resources import CONF

COMMANDS = ("run", "report", "classify", "simulate", "recover", "place", "identify", "monitor")


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(f"usage: hdem {{{','.join(COMMANDS)}}} [key=value ...]")
    name = sys.argv.pop(1)

    import hydra
    from hydra.core.hydra_config import HydraConfig
    from omegaconf import DictConfig, OmegaConf

    @hydra.main(config_path=str(CONF), config_name=name, version_base="1.3")
    def job(config: DictConfig) -> None:
        from pathlib import Path

        try:
            settings = OmegaConf.to_container(config, resolve=True)
            import_module(f"hdem_cli.commands.{name}").main(settings, Path(HydraConfig.get().runtime.output_dir))
        except InputError as error:
            sys.exit(f"hdem {name}: {error}")

    job()
