"""Other libraries' imputers, from the same files to the same output as `hdem recover`.

python imputers.py NAME pmu.csv scada.csv out.h5
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from hdem_cli.measurements.reading import read_measurements
from hdem_cli.measurements.types import Array, Recovery
from hdem_cli.measurements.writing import write_recovery

FACTOR_GROUP, SAITS_WINDOW = 25, 60


def iterative(table: Array, pmus: int) -> Array:
    """One imputer for each bus, beside the PMUs; a single one for all would regress every bus on every other."""
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    for bus in range(pmus, table.shape[1]):
        table[:, bus] = IterativeImputer(skip_complete=True).fit_transform(table[:, [*range(pmus), bus]])[:, -1]
    return table


def neighbours(table: Array, pmus: int) -> Array:
    from sklearn.impute import KNNImputer

    return KNNImputer().fit_transform(table)


def dynamic_factors(table: Array, pmus: int) -> Array:
    """In groups of buses, since the smoother keeps a buses x buses matrix for every frame."""
    from statsmodels.tsa.statespace.dynamic_factor_mq import DynamicFactorMQ

    for first in range(pmus, table.shape[1], FACTOR_GROUP):
        group = slice(first, first + FACTOR_GROUP)
        observed = pd.DataFrame(np.hstack([table[:, :pmus], table[:, group]]))
        model = DynamicFactorMQ(observed, factors=1, factor_multiplicities=5, idiosyncratic_ar1=False)
        table[:, group] = model.fit(maxiter=5, disp=False).predict(information_set="smoothed").iloc[:, pmus:]
    return table


def saits(table: Array, pmus: int) -> Array:
    from pypots.imputation import SAITS

    windows = {"X": table.reshape(-1, SAITS_WINDOW, table.shape[1]).astype(np.float32)}
    sizes = {"n_layers": 2, "d_model": 128, "n_heads": 4, "d_k": 32, "d_v": 32, "d_ffn": 128}
    model = SAITS(SAITS_WINDOW, table.shape[1], **sizes, epochs=30, device="cpu", verbose=False)
    model.fit(windows)
    return model.impute(windows).reshape(table.shape)


IMPUTERS = {  # with the module that each needs
    "IterativeImputer": (iterative, "sklearn"),
    "KNNImputer": (neighbours, "sklearn"),
    "DynamicFactorMQ": (dynamic_factors, "statsmodels"),
    "SAITS": (saits, "pypots"),
}


def main(name: str, pmu_path: str, scada_path: str, out: str) -> None:
    warnings.simplefilter("ignore")
    inputs = read_measurements(pmu_path, scada_path)
    pmu, scada, buses = inputs.measurements.pmu, inputs.measurements.scada, inputs.measurements.buses
    table = np.pad(pmu.values, [(0, 0), (0, len(scada.channels))], constant_values=np.nan)
    table[np.searchsorted(pmu.time, scada.time - 0.5 / pmu.rate), len(pmu.channels) + scada.channel] = scada.value
    mean, scale = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
    filled = IMPUTERS[name][0]((table - mean) / scale, len(pmu.channels))
    write_recovery(Path(out), [Recovery(pmu.time, buses, mean + scale * filled)], inputs.clock)


if __name__ == "__main__":
    main(*sys.argv[1:])
