import numpy as np
import pandas as pd
import pytest

from hdem_cli.errors import InputError
from hdem_cli.measurements.headers import bus_label, describe_channels
from hdem_cli.measurements.reading import read_measurements

QUANTITIES = {
    "voltage": "VoltageMag|Bus 1 V pu|L1-Mag [Vrms]|VOLT 101 [BUS 1 230.00]|SUB_230KV|Power Plant kV|7_VM|V12|Sub1:VPHM"
    "|Current River Voltage|Sub1 VA Mag|Delta 115 kV Voltage",
    "angle": "VoltageAng|L1-Ang [Deg]|Sub1 VA|theta_3|ANGL 101 [BUS 1 230.00]|Voltage Angle (rad)|SUB_230KV_ANG",
    "frequency": "Frequency|Sub1:F|Bus 2 Hz|omega_1|SPD 101[BUS 1 230.00]1|Speed (pu)|SUB_230KV_FREQ",
    "flow": "CurrentMag|CurrentAng|C1-Ang [Deg]|Active-Power-1 [W]|NORTH 230KV MW|Sub1 IM|I1 Mag|Line 4 (A)"
    "|POWR 101 TO 102 CKT '1'|Reactive-Power-1 [VAR]|P (pu)|Sub1_I",
    "status": "Status|Sub1:STAT|Voltage Quality|flags",
    "other": "TermID|DFDT|Digitals|Voltage-Sag [-]|North_std|Unnamed: 0",
    "": "12|Sub1|North|=1+1|Flagstaff|Valley 2|Iron Hill|A",
}


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_what_a_header_says(quantity):
    names = QUANTITIES[quantity].split("|")
    assert {name: describe_channels([[name]])[0].quantity for name in names} == dict.fromkeys(names, quantity)


def test_bus_labels():
    labels = {
        "Bus 7 V pu": "Bus 7",
        "VOLT 101 [BUS 1 230.00]": "101",
        "7_VM": "7",
        "Voltage (kV) Oak": "Oak",
        "Oak": "Oak",
    }
    assert {name: bus_label(name) for name in labels} == labels


@pytest.mark.parametrize("suffix", ["", "_VM", " Voltage (pu)"])
def test_voltages_are_picked_from_among_other_quantities(pmu, scada, assert_clean, suffix):
    others = {
        "North_F": 60.01,
        "North_VA": pmu.time * 20 - 100,
        "North_I": 412.5,
        "South Current": 96.2,
        "Frame": pmu.index,
    }
    table = pmu.rename(columns=lambda name: name if name == "time" else name + suffix).assign(**others)
    inputs = read_measurements(table, scada)
    assert_clean(inputs, (f"North{suffix}", f"South{suffix}", "East", "West"))
    assert inputs.notes.lines == [
        f"Voltage magnitudes in pmu=: North{suffix}, South{suffix}",
        f"Other channels in pmu=: {', '.join(others)}",
    ]


def test_a_letter_takes_its_meaning_from_its_neighbours(pmu, scada):
    table = pmu.set_axis(["time", "1 V", "2:V1M"], axis=1).assign(**{"1 A": 300.5, "2:V1A": 20.5, "2:DF": 0.001})
    assert read_measurements(table, scada).columns == ("1 V", "2:V1M", "East", "West")


@pytest.mark.parametrize("other", [lambda time: 59.85 + time / 1000, lambda time: 36 * time, lambda time: time - 30])
def test_where_the_header_does_not_tell(pmu, scada, assert_clean, other):
    table = pmu.assign(ch3=other(pmu.time))
    with pytest.raises(InputError, match=r"ch3.*channels="):
        read_measurements(table, scada)
    assert_clean(read_measurements(table, scada, {"North": "North", "South": "South"}))


@pytest.mark.parametrize(
    "names",
    [
        "Sub F|Richmond VA|Power Plant|Delta",
        "A|B|C|V",
        "bus_f|bus_g|bus_i|bus_v",
        "Plant A|Plant B|Plant C|Oak",
        "V1|V2|V3|V4",
    ],
)
def test_names_that_only_look_like_quantities_or_phases(pmu, scada, names):
    table = pd.DataFrame({"time": pmu.time} | dict.fromkeys(names.split("|"), pmu.North))
    assert read_measurements(table, scada).measurements.pmu.channels == tuple(names.split("|"))


def test_each_channel_keeps_its_own_unit(pmu, scada):
    frames = pd.DataFrame({"time": pmu.time, "North (kV)": 230 * pmu.North, "South": 132_790 * pmu.South})
    scans = pd.DataFrame({"time": scada.time, "East [V]": 400 * scada.East, "West 230 kV": scada.West})
    inputs = read_measurements(frames, scans)
    assert inputs.units == {"North (kV)": "kV", "South": "", "East [V]": "V", "West 230 kV": "pu"}
    np.testing.assert_array_equal(inputs.measurements.pmu.values, frames.iloc[:, 1:])
    np.testing.assert_array_equal(inputs.measurements.scada.value, scans.iloc[:, 1:].to_numpy().T.ravel())


@pytest.mark.parametrize("name", ["North", "NORTH", "North kV"])
def test_a_bus_with_both_sources_is_taken_from_the_pmu(pmu, scada, assert_clean, name):
    assert_clean(read_measurements(pmu, scada.assign(**{name: 230.0})))


def test_names_that_differ_only_in_where_their_digits_part(pmu, scada):
    inputs = read_measurements(pmu.rename(columns={"North": "1_11"}), scada.rename(columns={"East": "11_1"}))
    assert inputs.columns == ("1_11", "South", "11_1", "West")


def test_scada_stands_in_for_a_pmu_with_no_reading(pmu, scada):
    inputs = read_measurements(pmu.assign(East=np.nan), scada)
    assert (inputs.measurements.scada.channels, inputs.empty) == (("East", "West"), ())


def test_scada_stands_in_for_a_pmu_that_dies_with_its_line(pmu, scada):
    inputs = read_measurements(pmu.assign(East=pmu.North.where(pmu.time < 4, 0)), scada)
    assert (inputs.measurements.scada.channels, inputs.de_energised) == (("East", "West"), {})


def sagging_phases(pmu):
    magnitudes = np.repeat(pmu[["North"]].to_numpy(), 3, axis=1)
    magnitudes[100:105, 1] = 0.4
    return magnitudes


@pytest.mark.parametrize(
    ("names", "worst"),
    [
        (["Oak VA", "Oak VB", "Oak VC"], "B"),
        (["Oak_Va", "Oak_Vb", "Oak_Vc"], "B"),
        (["Oak_VAN (pu)", "Oak_VBN (pu)", "Oak_VCN (pu)"], "B"),
        (["Oak Phase A", "Oak Phase B", "Oak Phase C"], "B"),
        (["Oak Voltage A", "Oak Voltage B", "Oak Voltage C"], "B"),
        (["OakL1PhaseVoltage", "OakL2PhaseVoltage", "OakL3PhaseVoltage"], "2"),
        (["Oak_A", "Oak_B", "Oak_C"], "B"),
        (["Oak Vab", "Oak Vbc", "Oak Vca"], "BC"),
    ],
)
def test_three_magnitudes_give_their_mean_and_the_worst_phase(pmu, scada, names, worst):
    magnitudes = sagging_phases(pmu)
    inputs = read_measurements(pd.DataFrame(magnitudes, pmu.time, names).assign(South=pmu.South.to_numpy()), scada)
    assert inputs.measurements.pmu.channels == ("Oak", "South")
    np.testing.assert_allclose(inputs.measurements.pmu.values[:, 0], magnitudes.mean(axis=1))
    assert (inputs.worst_phase["Oak"].phase, inputs.worst_phase["Oak"].value) == (worst, 0.4)


@pytest.mark.parametrize(
    ("magnitude", "angle"), [("Oak V{}M", "Oak V{}A"), ("Oak_V{}_mag", "Oak_V{}_ang"), ("Oak {} Mag", "Oak {} Angle")]
)
@pytest.mark.parametrize(("rotation", "half_turn"), [(1, 180), (-1, np.pi)])
def test_three_phasors_give_the_positive_sequence(pmu, scada, magnitude, angle, rotation, half_turn):
    positive = pmu.North.to_numpy() * np.exp(1j * pmu.time.to_numpy())
    table = {"time": pmu.time}
    for number, letter in enumerate("ABC"):
        turn = np.exp(-2j * np.pi / 3 * number * rotation)
        phasor = positive * turn + 0.1j * positive / turn + 0.05
        table |= {magnitude.format(letter): abs(phasor), angle.format(letter): np.angle(phasor) / np.pi * half_turn}
    series = read_measurements(pd.DataFrame(table), scada).measurements.pmu
    assert series.channels == ("Oak",)
    np.testing.assert_allclose(series.values[:, 0], pmu.North)


def test_three_phases_that_name_no_bus_take_their_files_name(pmu, scada, saved):
    def phases(table, name):
        return saved(pd.DataFrame({"time": table.time} | dict.fromkeys(["VA", "VB", "VC"], table[name])), f"{name}.csv")

    assert read_measurements(phases(pmu, "North"), phases(scada, "East")).columns == ("North", "East")


def test_three_phases_in_a_long_scada_file_mapped_to_a_bus(pmu, scada):
    phases = [
        scada.assign(phase=letter, tag="Oak", value=scada.East + shift)
        for letter, shift in zip("ABC", (-0.01, 0, 0.01), strict=True)
    ]
    readings = read_measurements(
        pmu, pd.concat(phases)[["time", "tag", "phase", "value"]], {"Oak": 7}
    ).measurements.scada
    assert readings.channels == ("7",)
    np.testing.assert_allclose(readings.value, scada.East)


@pytest.mark.parametrize(
    "text",
    [
        "channel,bus\nNorth,1\nSouth,2\nEast,3\nWest,4\n",
        "\ufeffOur map\r\n\r\nBus;Note;CHANNEL\r\n1;; north \r\n;;\r\n2;new;South\r\n3;;East\r\n4;;West\r\n5;;Gone",
        "North\t1\nSouth\t2\nEast\t3\nWest\t4\n",
    ],
)
def test_a_map_picks_and_renames(pmu, scada, saved, assert_clean, text):
    assert_clean(read_measurements(pmu.assign(Spare=1.0), scada, saved(text)), ("1", "2", "3", "4"))


def test_a_map_may_name_a_whole_pmu(pmu, scada, assert_clean):
    table = pmu.rename(columns={"North": "North VM"}).assign(**{"North VA": 12.0, "North F": 60.0})
    assert_clean(read_measurements(table, scada, {"North": 1, "South": 2}), ("1", "2", "East", "West"))


@pytest.mark.parametrize(
    ("text", "message"),
    [("channel,bus\nOak,1\nElm,2", "Oak, Elm, and none"), ("channel,bus\nNorth,1\nNorth,2", "North on two buses")],
)
def test_a_map_that_cannot_be_right(pmu, scada, saved, text, message):
    with pytest.raises(InputError, match=message):
        read_measurements(pmu, scada, saved(text))


def test_channels_of_one_bus_are_combined_with_no_step_where_one_drops_out(pmu, scada):
    table = pmu.assign(High=(1.01 * pmu.North).mask(pmu.index % 50 < 5), Kilovolts=230 * pmu.North)
    inputs = read_measurements(table, scada, {"North": 1, "High": 1, "Kilovolts": 1, "East": 3, "West": 3})
    np.testing.assert_allclose(inputs.measurements.pmu.values[:, 0], 1.005 * pmu.North)
    np.testing.assert_allclose(inputs.measurements.scada.value, (scada.East + scada.West) / 2, atol=2e-4)


def test_a_line_side_channel_that_dies_with_its_line_is_dropped(pmu, scada):
    pmu.insert(1, "Line", pmu.North.where(pmu.time < 4, 0.001))
    inputs = read_measurements(pmu, scada, {"Line": 1, "North": 1})
    np.testing.assert_array_equal(inputs.measurements.pmu.values[:, 0], pmu.North)
    assert not inputs.de_energised
    assert any(line.startswith("Line was dropped from 1") for line in inputs.notes.lines)
