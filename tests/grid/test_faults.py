"""The sag formulas, against solving the faulted circuit by brute force."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdem_cli.grid.case import read_case
from hdem_cli.grid.faults import Faults, Places
from hdem_cli.grid.impedance import Elements, Impedance, load_response
from hdem_cli.recovery.network.sensitivity import DIRECT, Sensitivity
from hdem_cli.resources import DATA

NETWORK = read_case(DATA / "case_ACTIVSg200.m")
PLACES = Places.of(NETWORK)


def circuit(network):
    """The dense admittance matrix, phase shifts and all, and the sources that hold the case's voltages."""
    elements = Elements(network)
    matrix = network.admittance().toarray() + np.diag(elements.load_admittance)
    matrix[elements.machine_buses, elements.machine_buses] += elements.admittance[elements.branches :]
    return matrix, matrix @ network.buses.voltage


def depth_by_circuit(network, place, reactance):
    matrix, sources = circuit(network)
    size, node = network.size, place.source[0]
    if place.branch[0] >= 0:  # cut the line at a new node
        matrix, sources, node = np.pad(matrix, (0, 1)), np.pad(sources, (0, 1)), size
        series, along = 1 / network.branches.impedance[place.branch[0]], place.along[0]
        source, target = place.source[0], place.target[0]
        for ends, share in (([source, target], -1), ([source, node], 1 / along), ([node, target], 1 / (1 - along))):
            matrix[np.ix_(ends, ends)] += series * share * np.array([[1, -1], [-1, 1]])
    matrix[node, node] += 1 / (1j * reactance)
    return np.abs(np.linalg.solve(matrix, sources)[:size] / network.buses.voltage) - 1


@given(st.integers(0, len(PLACES.prior) - 1), st.floats(0.001, 0.5))
def test_the_sag_is_that_of_the_faulted_circuit(index, reactance):
    place = PLACES[index : index + 1]
    depth = Faults(Impedance(Elements(NETWORK)), place).depth(np.array([reactance]))[0]
    np.testing.assert_allclose(depth, depth_by_circuit(NETWORK, place, reactance), atol=1e-9)


def test_a_delta_wye_shift_changes_no_magnitude():
    branches, degree = NETWORK.branches, NETWORK.adjacency().sum(axis=1)
    spur = next(k for k in np.flatnonzero(~branches.is_line) if degree[branches.source[k]] == 1)
    turn = np.exp(1j * np.pi / 6)
    tap, voltage = branches.tap.copy(), NETWORK.buses.voltage.copy()
    tap[spur] *= turn
    voltage[branches.source[spur]] *= turn
    shifted = replace(NETWORK, branches=replace(branches, tap=tap), buses=replace(NETWORK.buses, voltage=voltage))
    place = PLACES[branches.source[spur : spur + 1]]
    depth = Faults(Impedance(Elements(shifted)), place).depth(np.array([0.02]))[0]
    np.testing.assert_allclose(depth, depth_by_circuit(shifted, place, 0.02), atol=1e-6)


def test_no_fault_is_placed_at_a_transformer_s_star_point():
    network = read_case(Path(__file__).with_name("small.raw"))
    places = Places.of(network)
    assert network.buses.internal.any()
    assert not network.buses.internal[places.source].any()
    assert places.prior.sum() == pytest.approx(1)


def test_the_sensitivities_are_the_derivatives_of_the_sag():
    elements, places, reactance = Elements(NETWORK), PLACES[np.array([50, 400])], np.array([0.02, 0.05])
    every = np.arange(len(elements.admittance))
    sensitivity = Sensitivity(Faults(Impedance(elements), places), reactance, every)
    jacobian = sensitivity.jacobian(np.arange(NETWORK.size), np.full(NETWORK.size, 0.05))
    rng = np.random.default_rng(0)
    logs = 1e-4 * rng.standard_normal(len(every))
    logs[places.branch[1]] = 0  # its own impedance counts as part of the fault's, which is fitted freely
    moved = Faults(Impedance(elements, np.exp(logs)), places).depth(reactance) - sensitivity.depth
    np.testing.assert_allclose(jacobian[..., every] @ logs, moved, atol=2e-3 * np.abs(moved).max())
    deeper = sensitivity.faults.depth(reactance * 1.001) - sensitivity.depth
    np.testing.assert_allclose(jacobian[..., DIRECT.index("reactance") - len(DIRECT)] * 1e-3, deeper, atol=1e-5)

    causes = rng.standard_normal((2, 3, jacobian.shape[-1]))
    later = sensitivity.jacobian(np.arange(NETWORK.size), np.full(NETWORK.size, 0.12))
    np.testing.assert_allclose(sensitivity.effect(causes, 0.12), causes @ later.swapaxes(1, 2), atol=1e-4)


def test_few_load_patterns_give_the_exact_covariance_with_the_pmus():
    elements, pmus = Elements(NETWORK), np.array([3, 77, 140])
    whole, few = load_response(elements, pmus, NETWORK.size), load_response(elements, pmus, 5)
    assert few.shape[1] == 8
    np.testing.assert_allclose(few @ few[pmus].T, whole @ whole[pmus].T, rtol=1e-6, atol=1e-12)
