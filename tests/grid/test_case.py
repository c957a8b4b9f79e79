import io
import re
from pathlib import Path

import numpy as np
import powerio
import pytest

from hdem_cli.errors import InputError
from hdem_cli.grid.case import read_case
from hdem_cli.resources import DATA

SMALL = (Path(__file__).parent / "small.raw").read_text()
ACTIVS = (DATA / "case_ACTIVSg200.m").read_text()


@pytest.fixture
def read(tmp_path):
    def read(text, name="case.raw", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
        return read_case(tmp_path / name)

    return read


def injections(network):
    voltage = network.buses.voltage
    return voltage * (network.admittance() @ voltage).conj()


def scheduled(network):
    power = -network.buses.load
    np.add.at(power, network.machines.bus, network.machines.power)
    return power


@pytest.mark.parametrize("windings", "1234")
def test_admittance_matches_powerio(read, windings):
    text = SMALL.replace("5,6,'1 ',0.00,0.00", "5,6,'1 ',0.00,0.01").replace("'THREE',1", f"'THREE',{windings}")
    network, reference = read(text), powerio.parse(io.StringIO(text), format="psse").value
    ids = [str(number) for number in reference.calc_dc_index_map()["bus_ids"]]
    rows = [ids.index(number) if number in ids else len(ids) - 1 for number in network.buses.numbers]
    expected = reference.calc_admittance_matrix().toarray()[np.ix_(rows, rows)]
    np.testing.assert_allclose(network.admittance().toarray(), expected, atol=1e-9)


def test_only_what_is_energised_remains(read):
    network = read(SMALL)
    assert network.buses.numbers == ("1", "2", "3", "4", "5", "6", "10", "11", "2/3/4")
    assert network.buses.internal.tolist() == [False] * 8 + [True]
    assert [number for number, _, _ in network.de_energised] == ["7", "8", "9"]
    assert network.branches.labels[:6] == ("1-2:1", "2-1:B", "3-5", "5-6", "10-11", "2-3")
    assert network.branches.is_line.tolist() == [True, True, True, False, True] + [False] * 4
    assert len(set(network.islands)) == 2


def test_machines_take_their_reactance_and_step_up_from_the_case(read):
    machines = read(SMALL).machines
    np.testing.assert_allclose(machines.reactance, [0.25, 0.18 + 0.1, np.nan])
    np.testing.assert_allclose(machines.rating, [2, 0.5, 0.99])


def test_impedance_correction_tables_are_applied(read):
    text = SMALL.replace("0 / END OF IMPEDANCE", "1,0.9,1.0,1.1,2.0\n0 / END OF IMPEDANCE")
    text = re.sub(r"^(1\.(?:025|01),0\.0,.*,33),0,", r"\1,1,", text, flags=re.MULTILINE)
    factors = read(text).branches.impedance / read(SMALL).branches.impedance
    np.testing.assert_allclose(factors[5:], [1.625, 1.55, 1, 1])


def test_a_load_is_taken_at_the_stated_voltage(read):
    # PSS/E's YQ is negative for an inductive load.
    expected = (20 + 5j) + (10 + 4j) * 0.98 + (8 + 3j) * 0.98**2
    assert read(SMALL).buses.load[4] == pytest.approx(expected / 100)


def test_an_unsolved_case_is_solved(read):
    network = read(SMALL)
    np.testing.assert_allclose(injections(network), scheduled(network), atol=1e-7)
    np.testing.assert_allclose(abs(network.buses.voltage[network.machines.bus]), [1.02, 1.01, 1.03])
    assert abs(network.buses.voltage[4] - network.buses.voltage[5]) < 1e-9


def test_a_flat_case_comes_back_to_its_published_solution(read):
    head, rest = ACTIVS.split("mpc.bus = [")
    table, tail = rest.split("];", 1)
    flat = re.sub(r"^((?:\t\S+){7})\t\S+\t\S+", r"\1\t1\t0", table, flags=re.MULTILINE)
    published, solved = read(ACTIVS, "case.m"), read(f"{head}mpc.bus = [{flat}];{tail}", "flat.m")
    assert "1.0191524" not in flat
    # One unit is at its reactive limit in the published solution.
    np.testing.assert_allclose(solved.buses.voltage, published.buses.voltage, atol=5e-3)


def test_a_solved_case_keeps_its_voltages(read):
    assert abs(read(ACTIVS, "case.m").buses.voltage[0]) == pytest.approx(1.0191524, abs=1e-12)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_accented_names_are_found_in_any_encoding(read, encoding):
    network = read(SMALL.replace("SOUTH", "SÜD"), "Réseau, 2.RAW", encoding)
    assert network.bus_indices(["Süd"]).tolist() == [1]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (SMALL.replace("100.00, 33", "100.00, 30"), "a.raw", "revision 33"),
        (SMALL[:2000], "a.raw", "ended before"),
        (SMALL[: SMALL.index("0 / END OF GENERATOR")], "a.raw", "complete"),
        (SMALL.replace("3,5,'1 '", "3,55,'1 '"), "a.raw", "unknown bus 55"),
        (SMALL.replace("50.0,10.0,0.0", "5000.0,10.0,0.0"), "a.raw", "does not converge"),
        (ACTIVS + "mpc.bus(:, [PD, QD]) = mpc.bus(:, [PD, QD]) / 1e3;\n", "a.m", "changes mpc.bus in MATLAB code"),
        ("", "a.m", "missing"),
        (SMALL, "a.sav", "export it"),
    ],
    ids=lambda value: value[:20],
)
def test_a_case_that_cannot_be_read_names_the_cause(read, text, name, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(text, name)
    assert name in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    "name", ["5", "05", "5.0", "Bus 5", "BUS_5_Vm", "V5", "east", "East 115.00", "5 EAST", "VOLT 5 [EAST 115.00]"]
)
def test_a_bus_is_found_however_it_is_spelt(read, name):
    assert read(SMALL).bus_indices([name]).tolist() == [4]


def test_a_number_inside_a_name_is_not_a_bus_number(read):
    network = read(SMALL)
    assert network.bus_indices(["Mill 1", "mill_2"]).tolist() == [2, 3]
    assert network.find_buses(["Mill", "Pump 2", "-", "SPARE", "9"]).tolist() == [-1, -1, -1, -2, -2]
    with pytest.raises(InputError, match=r"'Mill', 'Pump 2'.*channels="):
        network.bus_indices(["1", "Mill", "Pump 2"])


def test_a_name_that_two_buses_share_needs_its_kv(read):
    network = read(SMALL.replace("MILL 1", "MILL").replace("MILL 2", "MILL"))
    assert network.find_buses(["MILL", "MILL 13.8 kV", "MILL 115"]).tolist() == [-1, 3, 2]


def test_branches_are_found_by_their_ends(read):
    network = read(SMALL)
    assert [network.branch_index(text) for text in ("2-1:1", "1-2:b", "line 5 - 3", "Mill 1 to East")] == [0, 1, 2, 2]
    assert network.branch_indices("4-3-2") == [6, 7, 8]
    assert network.branch_indices("1-2 ckt 3") == []
    for text, message in [("1-2", "1-2:1, 2-1:B"), ("1-5", "no branch"), ("5-8", "out of service"), ("", "no branch")]:
        with pytest.raises(InputError, match=message):
            network.branch_index(text)


def test_an_outage_keeps_the_loads_served_and_drops_what_it_cuts_off(read):
    network = read(SMALL)
    weaker = network.without([network.branch_index("1-2:1"), network.branch_index("10-11")])
    assert weaker.find_buses(["11"]).tolist() == [-2]
    assert "1-2:1" in weaker.open_branches and "1-2:1" not in weaker.branches.labels
    np.testing.assert_allclose(injections(weaker), scheduled(weaker), atol=1e-6)
    assert np.angle(weaker.buses.voltage[1]) < 1.5 * np.angle(network.buses.voltage[1]) < 0
