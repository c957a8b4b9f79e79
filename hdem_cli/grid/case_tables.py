"""From the records of a parsed case, in MW and degrees, to a `Network`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.grid.network import Branches, Buses, Machines, Network
from hdem_cli.measurements.types import Array

Record = dict[str, Any]

JUMPER = 1e-5  # the reactance that stands for a zero-impedance branch, so that both of its buses remain
_NO_LIMIT = 9000  # cases write 9999 MW for "none"


class Case:
    """The records, with each three-winding transformer turned into a star bus and three branches."""

    def __init__(self, tables: Record) -> None:
        self._tables, self._base = tables, tables["base_mva"]
        self._buses: list[Record] = list(tables["buses"])
        self._branches: list[Record] = tables["branches"] + [_jumper(switch) for switch in tables["switches"]]
        self._shunts: list[Record] = list(tables["shunts"])
        self._add_stars([record.get("value", record) for record in tables["transformers_3w"]])
        self.numbers = tuple(str(bus["id"]) for bus in self._buses)
        self._index = {bus["id"]: index for index, bus in enumerate(self._buses)}
        self._isolated = {bus["id"] for bus in self._buses if bus["kind"] == "ISOLATED"}
        self._generators = self._in_service(tables["generators"])
        if not self._generators or not self._branches:
            raise InputError("the case has no generator in service or no branch; is the file complete?")

    def network(self) -> Network:
        rows = self._branches
        closed = np.array([row["in_service"] and not {row["from"], row["to"]} & self._isolated for row in rows])
        branches, end_shunts = self._branch_table(closed)
        return Network(self._bus_table(end_shunts), branches, self._machine_table()).energised(closed)

    def is_reference(self) -> Array:
        return np.array([bus["kind"] == "REF" for bus in self._buses])

    def set_points(self) -> Array:
        """The magnitude that each bus's generators hold; 0 where none does."""
        held = np.zeros(len(self._buses))
        for generator in self._generators:
            bus = self._buses[index := self._index[generator["bus"]]]
            if bus["kind"] != "PQ":
                local = generator.get("regulated_bus") in (None, bus["id"])
                held[index] = generator["vg"] if local else bus["vm"]
        return held

    def converter_injection(self) -> Array:
        """The power that DC lines put into each bus."""
        lines = [line for line in self._tables["hvdc"] if line["in_service"]]
        sent = self._per_bus(lines, -_column(lines, "pf") + 1j * _column(lines, "qf"), "from")
        return (sent + self._per_bus(lines, _complex(lines, "pt", "qt"), "to")) / self._base

    def _in_service(self, records: Iterable[Record]) -> list[Record]:
        return [record for record in records if record["in_service"] and record["bus"] not in self._isolated]

    def _at(self, records: Iterable[Record], key: str = "bus") -> Array:
        return np.array([self._index[record[key]] for record in records], int)

    def _per_bus(self, records: Iterable[Record], values: Array, key: str = "bus") -> Array:
        total = np.zeros(len(self._buses), complex)
        np.add.at(total, self._at(records, key), values)
        return total

    def _add_stars(self, transformers: Sequence[Record]) -> None:
        ends = [[str(winding["bus"]) for winding in transformer["windings"]] for transformer in transformers]
        for transformer, star in zip(transformers, _labels(transformers, ends, "/"), strict=True):
            self._buses.append(
                {"id": star, "kind": "STAR", "vm": transformer["star_vm"], "va": transformer["star_va"], "base_kv": 0}
            )
            g, b = transformer["mag_g"] * self._base, transformer["mag_b"] * self._base
            self._shunts.append({"bus": star, "g": g, "b": b, "in_service": transformer["in_service"]})
            between = _complex(transformer["z"], "r", "x")  # windings 1-2, 2-3 and 3-1
            legs = between.sum() / 2 - np.roll(between, -1)
            closed = transformer["extras"].get("winding_in_service", [True] * 3)
            tables = transformer["extras"].get("impedance_correction", [None] * 3)
            self._branches += [
                {"from": winding["bus"], "to": star, "r": leg.real, "x": leg.imag, "b": 0}
                | {"tap": winding["tap"], "shift": winding["shift"], "in_service": transformer["in_service"] and on}
                | {"extras": {"impedance_correction": table}}
                for winding, leg, on, table in zip(transformer["windings"], legs, closed, tables, strict=True)
            ]

    def _bus_table(self, end_shunts: Array) -> Buses:
        magnitude = _column(self._buses, "vm")
        magnitude[magnitude <= 0] = 1
        loads, shunts = self._in_service(self._tables["loads"]), self._in_service(self._shunts)
        drawn = np.array([_drawn(load, magnitude[self._index[load["bus"]]]) for load in loads], complex)
        return Buses(
            numbers=self.numbers,
            names=tuple((bus.get("name") or "").strip() for bus in self._buses),
            base_kv=_column(self._buses, "base_kv"),
            voltage=magnitude * np.exp(1j * np.radians(_column(self._buses, "va"))),
            load=self._per_bus(loads, drawn) / self._base,
            shunt=self._per_bus(shunts, _complex(shunts, "g", "b")) / self._base + end_shunts,
            internal=np.array([bus["kind"] == "STAR" for bus in self._buses]),
        )

    def _branch_table(self, closed: Array) -> tuple[Branches, Array]:
        """The branches, and by bus the part of their shunts that a symmetric pi cannot hold."""
        rows = self._branches
        source, target = self._at(rows, "from"), self._at(rows, "to")
        ratio, kv = _column(rows, "tap"), _column(self._buses, "base_kv")
        impedance = _complex(rows, "r", "x") * [_correction(row) for row in rows]
        tap = np.where(ratio == 0, 1, ratio) * np.exp(1j * np.radians(_column(rows, "shift")))
        ends = [
            row.get("charging") or {"g_fr": 0, "b_fr": row["b"] / 2, "g_to": 0, "b_to": row["b"] / 2} for row in rows
        ]
        at_source, at_target = _complex(ends, "g_fr", "b_fr"), _complex(ends, "g_to", "b_to")
        half = np.where(abs(at_source.imag) < abs(at_target.imag), at_source.imag, at_target.imag)
        end_shunts = self._per_bus(rows, closed * (at_source - 1j * half) / abs(tap) ** 2, "from")
        end_shunts += self._per_bus(rows, closed * (at_target - 1j * half), "to")
        is_jumper = abs(impedance) < 1e-9
        # A ratio of 0 marks a line, except in cases that write 1 for every line.
        untapped = (tap == 1) & ((ratio == 0) | (np.mean(ratio == 0) < 0.01))
        branches = Branches(
            labels=_labels(rows, [[str(row["from"]), str(row["to"])] for row in rows], "-"),
            source=source,
            target=target,
            impedance=np.where(is_jumper, 1j * JUMPER, impedance),
            charging=2 * half,
            tap=tap,
            is_line=untapped & ~is_jumper & np.isclose(kv[source], kv[target], rtol=0.1),
        )
        return branches, end_shunts

    def _machine_table(self) -> Machines:
        rows = self._generators
        metadata = (self._tables.get("detailed_connectivity") or {}).get("component_metadata", [])
        properties = {
            entry["component"]["local_id"]: entry["properties"]
            for entry in metadata
            if entry["component"]["component_type"] == "generator"
        }
        stated = [properties.get(row["uid"], {}) for row in rows]
        # powerio leaves out a ZSORCE of 1, PSS/E's default. Cases give 9999 to units that feed no fault.
        reactance = np.array([float(each.get("psse_zx", "nan")) for each in stated])
        reactance[reactance <= 0] = np.nan
        reactance += [float(each.get("psse_xt", 0)) for each in stated]
        power, rating = _complex(rows, "pg", "qg"), _column(rows, "mbase")
        # With no reactance stated on it, a base equal to the system's is a default and not the unit's size.
        limit = np.maximum(_column(rows, "pmax"), _column(rows, "qmax"))
        size = np.maximum(np.where((limit > 0) & (limit < _NO_LIMIT), limit, self._base), abs(power))
        rating = np.where((rating <= 0) | (np.isnan(reactance) & (rating == self._base)), size, rating)
        return Machines(self._at(rows), power / self._base, rating / self._base, reactance)


def _column(records: Iterable[Record], key: str) -> Array:
    return np.array([record[key] for record in records], float)


def _complex(records: Sequence[Record], real: str, imaginary: str) -> Array:
    return _column(records, real) + 1j * _column(records, imaginary)


def _jumper(switch: Record) -> Record:
    return switch | {"r": 0, "x": 0, "b": 0, "tap": 0, "shift": 0, "in_service": switch["closed"]}


def _correction(branch: Record) -> complex:
    """The factor by which a transformer's impedance depends on its tap position."""
    table = branch.get("extras", {}).get("impedance_correction")
    if not table:
        return 1
    position, points = branch["tap" if table["variable"] == "ratio" else "shift"], table["points"]
    return complex(np.interp(position, _column(points, "value"), _complex(points, "factor_re", "factor_im")))


def _drawn(load: Record, magnitude: float) -> complex:
    """A load's power at the solved voltage."""
    model = load.get("voltage_model") or {}
    if model.get("kind") != "zip":
        return complex(load["p"], load["q"])
    parts = enumerate(("power", "current", "impedance"))
    return sum(complex(model[f"p_constant_{part}"], model[f"q_constant_{part}"]) * magnitude**k for k, part in parts)


def _labels(records: Sequence[Record], ends: Sequence[Sequence[str]], joiner: str) -> tuple[str, ...]:
    """Each record's buses, and its circuit where several join the same buses. MATPOWER's count in file order."""
    keys = [frozenset(buses) for buses in ends]
    total, seen, taken, labels = Counter(keys), Counter[frozenset[str]](), set(), []
    for record, buses, key in zip(records, ends, keys, strict=True):
        circuit = ""
        if total[key] > 1:
            circuit = str(record.get("extras", {}).get("id", "")).strip()
            while not circuit or (key, circuit) in taken:
                seen[key] += 1
                circuit = str(seen[key])
            taken.add((key, circuit))
        labels.append(joiner.join(buses) + (f":{circuit}" if circuit else ""))
    return tuple(labels)
