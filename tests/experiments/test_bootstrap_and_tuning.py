import numpy as np
import pandas as pd
import pytest

from hdem_cli.experiments.bootstrap import mean_interval
from hdem_cli.experiments.tuning import draw_candidates, log_uniform, one_of, search


@pytest.mark.parametrize("shape", [(1, 200), (200, 1)])
def test_the_interval_covers_scatter_among_events_and_among_seeds(shape):
    values = np.random.default_rng(0).standard_normal(shape)
    mean, low, high = mean_interval(np.broadcast_to(values, np.maximum(shape, 5)))
    assert mean == pytest.approx(values.mean())
    assert (high - low) / 2 == pytest.approx(1.96 * values.std() / np.sqrt(200), rel=0.07)


def test_methods_that_share_a_setting_try_the_same_values():
    penalty = {"penalty": log_uniform(0.01, 1)}
    alone, among = draw_candidates(penalty, 9), draw_candidates({"width": one_of(1, 2)} | penalty, 9)
    assert [candidate["penalty"] for candidate in among] == [candidate["penalty"] for candidate in alone]


def test_the_search_gives_its_survivors_more_seeds_and_drops_a_lucky_start():
    errors = {"lucky": [0.1, 9, 9], "steady": [1, 1, 1], "poor": [5, 0, 0], "diverged": [np.nan] * 3}
    table = search([{"name": name} for name in errors], lambda c, seed: [errors[c["name"]][seed]], [(4, 1), (2, 3)])
    expected = pd.DataFrame({"name": ["steady", "lucky", "poor", "diverged"], "seeds": [3, 3, 1, 1]})
    pd.testing.assert_frame_equal(table[["name", "seeds"]].reset_index(drop=True), expected)
