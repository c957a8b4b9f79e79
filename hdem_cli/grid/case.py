"""Reading a MATPOWER or PSS/E power-flow case. This is the only module that uses powerio."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import powerio

from hdem_cli.errors import InputError
from hdem_cli.grid.case_tables import Case
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array

MAX_BYTES = 200_000_000  # ten times MATPOWER's 70,000-bus case
_FORMATS = {".m": "matpower", ".raw": "psse", ".rawx": "psse-rawx"}
# An assignment to part of a table. Generator limits are the only columns that do not matter here.
_RESCALING = re.compile(r"^[ \t]*mpc\.(bus|branch|gen)\s*\((?![^)]*[PQ]M(?:IN|AX)\s*\))[^=\n]*=", re.MULTILINE)
_ROUNDING = 5e-5  # of the voltages in a saved case
_UNSOLVED = 0.1  # the share of all power that is out of balance


def read_case(path: str | Path) -> Network:
    """The energised part of the case, with its power flow solved if it was saved unsolved."""
    path = Path(path)
    try:
        case = Case(_parse(path))
        return _ensure_solved(case.network(), case)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError("no such file")
    if (kind := _FORMATS.get(path.suffix.lower())) is None:
        raise InputError("a case must be a MATPOWER .m file or a PSS/E .raw or .rawx file; export it as one")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a case may be at most {MAX_BYTES // 10**6} MB")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("this is a binary or UTF-16 file; save the case as UTF-8 text")
    if kind == "matpower" and (code := _RESCALING.search(text)):
        line = text.count("\n", 0, code.start()) + 1
        raise InputError(
            f"line {line} changes mpc.{code[1]} in MATLAB code, which hdem does not run; "
            "write plain tables with MATPOWER's savecase('plain.m', loadcase(...))"
        )
    try:
        module = powerio.parse(io.StringIO(text), format=kind)
        # Only the serialised form has bus names, circuit identifiers and machine reactances.
        return json.loads(powerio.serialize(module).text or "")["value"]["data"]
    except powerio.PowerIOError as error:
        cause = re.sub(r"^[A-Z_.]+: ", "", str(error)).splitlines()[0]
        remedy = "save it again as revision 33" if "revision" in cause else "check the file, or export it again"
        raise InputError(f"{cause}; {remedy}") from error


def _ensure_solved(network: Network, case: Case) -> Network:
    buses, machines = network.buses, network.machines
    kept = np.isin(case.numbers, buses.numbers)
    injection = case.converter_injection()[kept] - buses.load
    np.add.at(injection, machines.bus, machines.power)
    if _balances(network, injection):
        return network
    set_point = case.set_points()[kept]
    regulated = np.flatnonzero(set_point > 0)
    slack = network.largest_machine_buses()
    stated = np.flatnonzero(case.is_reference()[kept])
    slack[network.islands[stated]] = stated
    start = buses.voltage.copy()
    start[regulated] *= set_point[regulated] / abs(start[regulated])
    solved = replace(network, buses=replace(buses, voltage=start)).solved(injection, regulated, slack)
    if solved is None:
        raise InputError("the case is not solved, and its power flow does not converge; solve it and save it again")
    return solved


def _balances(network: Network, injection: Array) -> bool:
    """Whether the stated voltages carry the stated power, but for rounding and a few devices that are not modelled."""
    voltage, admittance = network.buses.voltage, network.admittance()
    if np.ptp(np.angle(voltage)) == 0:
        return False
    mismatch = voltage * (admittance @ voltage).conj() - injection
    excess = np.maximum(abs(mismatch) - _ROUNDING * abs(admittance.diagonal()), 0)
    return bool(excess.sum() <= _UNSOLVED * abs(injection).sum())
