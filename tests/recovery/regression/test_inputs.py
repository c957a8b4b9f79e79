import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from hdem_cli.recovery.regression.inputs import Reduction, Windows


def test_windows_are_centred_repeat_edges_and_stay_in_their_record():
    signals = np.array([[0, 10], [1, 11], [2, 12], [3, 13], [4, 14], [5, 15], [6, 16]])
    windows = Windows(signals, (slice(0, 4), slice(4, 7)), length=4)(np.array([0, 2, 3, 4, 6]))
    by_hand = np.array([[0, 0, 0, 1], [0, 1, 2, 3], [1, 2, 3, 3], [4, 4, 4, 5], [4, 5, 6, 6]])
    np.testing.assert_array_equal(windows, np.stack([by_hand, by_hand + 10], axis=-1))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(1, 12))
def test_no_window_holds_another_record_s_frame(lengths, window):
    ends = np.cumsum([0, *lengths])
    frames = np.arange(ends[-1])
    record = np.repeat(np.arange(len(lengths)), lengths)
    cut = Windows(frames[:, None], tuple(map(slice, ends, ends[1:])), window)(frames)[..., 0]
    assert (record[cut] == record[:, None]).all()
    assert (cut[:, window // 2] == frames).all()


def test_components_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    values = 345 + rng.standard_normal((500, 5)) @ rng.standard_normal((5, 5))
    reduced = Reduction(components=3, whitening=0).reduce(values)
    np.testing.assert_allclose(np.abs(reduced), np.abs(PCA(3).fit_transform(scale(values))), atol=1e-5)
    whitened = Reduction(components=3, whitening=1).reduce(values)
    np.testing.assert_allclose(np.cov(whitened.T, bias=True), reduced.var(axis=0).mean() * np.eye(3), atol=1e-5)
