"""A case with its dynamics as ANDES sees it: loading it, and listing what an event can strike."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hdem_cli.errors import InputError, import_extra
from hdem_cli.measurements.types import Array

System = Any  # andes.System
Device = int | str  # ANDES's `idx`


@dataclass(frozen=True)
class Target:
    """A bus, line, unit or load."""

    device: Device
    bus: Device
    to_bus: Device | None = None


@dataclass(frozen=True)
class Study:
    """Lines, units and loads are those in service, largest power first."""

    case: Path
    dynamics: Path | None
    buses: tuple[Target, ...]
    lines: tuple[Target, ...]
    units: tuple[Target, ...]
    loads: tuple[Target, ...]
    branches: dict[Device, tuple[int, int]]  # lines and transformers, by the positions of their ends
    ignored_models: tuple[str, ...]

    def is_split_by(self, line: Device) -> bool:
        source, target = self.branches[line]
        others = np.array([ends for device, ends in self.branches.items() if device != line] + [(source, source)])
        size = max(others.max(), target) + 1
        graph = sparse.coo_array((np.ones(len(others)), others.T), shape=(size, size))
        _, island = sparse.csgraph.connected_components(graph, directed=False)
        return bool(island[source] != island[target])


def shipped_example() -> tuple[Path, Path]:
    andes = import_extra("andes", extra="simulate")
    return Path(andes.get_case("npcc/npcc.raw")), Path(andes.get_case("npcc/npcc_full.dyr"))


@contextlib.contextmanager
def andes_messages() -> Iterator[list[logging.LogRecord]]:
    """Keep ANDES off the terminal, and collect its warnings."""
    logger, handler = logging.getLogger("andes"), BufferingHandler(capacity=10_000)
    logger.propagate, logger.handlers = False, [handler]
    logger.setLevel(logging.WARNING)
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield handler.buffer


def load_system(case: Path, dynamics: Path | None) -> System:
    """Load without setting up, so that devices can still be added."""
    andes = import_extra("andes", extra="simulate")
    system = andes.System(
        str(case),
        no_output=True,
        default_config=True,
        # ANDES's own stability test counts a tripped unit, whose angle stands still, as out of step.
        config_option=["PV.pv2pq=1", "TDS.no_tqdm=1", "TDS.criteria=0"],
    )
    psse = import_extra("andes.io.psse", extra="simulate")
    if case.suffix.lower() == ".raw":
        is_read = psse.read(system, _records(case, title_lines=3))
    else:
        is_read = andes.io.parse(system)
    if not is_read or (dynamics and not psse.read_add(system, _records(dynamics, title_lines=0))):
        raise ValueError("its format is not recognised")
    for scripted in (system.Toggle, system.Fault, system.Alter):
        scripted.u.v = [0] * scripted.n
    return system


def _records(path: Path, title_lines: int) -> io.StringIO:
    """A PSS/E file without the blank lines and column headings that ANDES's reader trips over."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = [line for line in text.lstrip().splitlines() if not line.startswith("@!")]
    return io.StringIO("\n".join(lines[:title_lines] + [line for line in lines[title_lines:] if line.strip()]))


def open_study(case: Path, dynamics: Path | None) -> Study:
    """Check that ANDES can solve and initialise the case."""
    import_extra("andes", extra="simulate")
    for path in (case, dynamics):
        if path and not path.is_file():
            raise InputError(f"{path}: no such file")
        if path and not path.stat().st_size:
            raise InputError(f"{path} is empty")
    named = f"{case.name} with {dynamics.name}" if dynamics else case.name
    with andes_messages() as messages:
        stage = "read"
        try:
            system = load_system(case, dynamics)
            stage = "solve the power flow of"
            if not (system.setup() and system.PFlow.run()):
                raise ValueError("it does not converge")
            if not system.SynGen.n:
                raise InputError(f"{named} has no machine model that ANDES knows; give a DYR file with dynamics=")
            study = _survey(system, case, dynamics, messages)
            stage = "initialise the dynamics of"
            system.TDS.init()
        except (InputError, OSError):
            raise
        except Exception as error:  # ANDES meets a bad file with whatever Python raises
            said = [record.getMessage() for record in messages if record.levelno >= logging.ERROR]
            cause = " ".join((said[0] if said else str(error)).split())[:200]
            raise InputError(
                f"ANDES cannot {stage} {named} ({cause}); "
                "it needs a solved PSS/E RAW case (revision 32 to 34) and the DYR file that belongs to it"
            ) from error
    return study


def _survey(system: System, case: Path, dynamics: Path | None, messages: list[logging.LogRecord]) -> Study:
    bus, line, load = system.Bus, system.Line, system.PQ
    source, target = np.array(bus.idx2uid(line.bus1.v)), np.array(bus.idx2uid(line.bus2.v))
    closed = line.ue.v > 0
    # ANDES gives the star point of a three-winding transformer a bus of 1 kV, named after its three ends.
    is_star = (bus.Vn.v == 1) & np.array([str(name).count("_") == 2 for name in bus.name.v])
    energised = np.isin(np.arange(bus.n), [source[closed], target[closed]]) & ~is_star
    voltage = bus.v.v * np.exp(1j * bus.a.v)
    current = abs((voltage[source] - voltage[target]) / (line.r.v + 1j * line.x.v))
    is_line = closed & (line.trans.v == 0) & (line.tap.v == 1) & (line.phi.v == 0)
    machines = system.SynGen.get_all_idxes()
    generators = system.SynGen.get("gen", machines)
    output = np.prod([system.StaticGen.get(name, generators) for name in ("p", "u")], axis=0)
    unsupported = [record.getMessage() for record in messages if "not yet supported" in record.getMessage()]
    return Study(
        case=case,
        dynamics=dynamics,
        buses=tuple(Target(number, number) for number, keep in zip(bus.idx.v, energised, strict=True) if keep),
        lines=_largest_first(current * is_line, line.idx.v, line.bus1.v, line.bus2.v),
        units=_largest_first(output * system.SynGen.get("u", machines), machines, system.SynGen.get("bus", machines)),
        loads=_largest_first(load.p0.v * load.ue.v, load.idx.v, load.bus.v),
        branches={line.idx.v[at]: (int(source[at]), int(target[at])) for at in np.flatnonzero(closed)},
        ignored_models=tuple(name for text in unsupported for name in text.partition(": ")[2].split(", ")),
    )


def _largest_first(power: Array, *columns: Any) -> tuple[Target, ...]:
    order = np.argsort(-power.round(6), kind="stable")
    rows = list(zip(*(list(column) for column in columns), strict=True))
    return tuple(Target(*(_plain(value) for value in rows[at])) for at in order if power[at] > 0)


def _plain(device: Any) -> Device:
    """ANDES's groups return integer indices as floats."""
    return str(device) if isinstance(device, str) else int(device)
