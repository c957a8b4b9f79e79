import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import convolve1d

from hdem_cli.recovery.common.edges import Edges, find_edges

NOISE = 5e-4
FRAMES = np.arange(600)


def edges_of(shape, rate=60, channels=6, seed=0):
    clean = shape[:, None] * np.linspace(0.2, 1, channels)
    whitened = clean / NOISE + np.random.default_rng(seed).standard_normal(clean.shape)
    return find_edges(whitened, np.full(channels, NOISE), rate, first_frame=0)


def sag(start, length, depth):
    cleared = start + length <= FRAMES
    recovery = cleared * 0.15 * (1 - 2 * np.exp(-(FRAMES - start - length).clip(0) / 4)) * np.exp(-FRAMES / 300)
    return depth * (recovery - ((start <= FRAMES) & ~cleared))


@given(st.integers(20, 500), st.integers(3, 40), st.floats(0.02, 0.8))
def test_a_sharp_fault_is_found_to_the_frame(start, length, depth):
    found = edges_of(sag(start, length, depth))
    assert [fault.frames for fault in found.faults] == [slice(start, start + length)]
    assert not found.steps


@pytest.mark.parametrize("start", [100, 101])
def test_a_filtered_fault_keeps_its_true_edges(start):
    blurred = convolve1d(sag(start, 7, 0.2), np.array([1, 2, 3, 2, 1]) / 9)[::2]
    (fault,) = edges_of(blurred, rate=30).faults
    assert 2 * fault.begins == pytest.approx(start - 0.5, abs=0.6)
    assert 2 * fault.clears == pytest.approx(start + 6.5, abs=0.8)


def test_a_reclosure_onto_the_fault_is_a_second_fault():
    found = edges_of(sag(100, 5, 0.3) + sag(130, 6, 0.3))
    assert [fault.frames for fault in found.faults] == [slice(100, 105), slice(130, 136)]


@given(st.floats(0.3, 2.5), st.floats(0.002, 0.1))
def test_a_trip_and_its_swings_are_one_step_and_no_fault(hertz, size):
    since = (FRAMES - 100).clip(0) / 60
    shape = -size * (FRAMES >= 100) * (1 + 0.8 * np.cos(2 * np.pi * hertz * since) * np.exp(-since / 4))
    assert edges_of(shape) == Edges((), (100,))


@pytest.mark.parametrize("channels", [1, 100])
def test_wandering_load_has_no_edges(channels):
    rng = np.random.default_rng(channels)
    wander = rng.standard_normal((20_000, 3)).cumsum(axis=0) @ rng.standard_normal((3, channels))
    whitened = 0.5 * wander + rng.standard_normal(wander.shape)
    assert find_edges(whitened, np.full(channels, NOISE), 30, first_frame=0) == Edges((), ())


def test_one_bad_frame_is_no_fault():
    assert not edges_of(-0.2 * (FRAMES == 200)).faults
