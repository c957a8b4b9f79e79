"""Whether the case is this grid's, and the channels are the buses that they are named for.

Neighbouring buses move alike. So for each channel, ask what share of all channels resemble it more than its best
neighbour in the case does: nearly none if the names are right, and any share at all if they are not.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist

from hdem_cli.errors import InputError
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.patterns import clear_patterns
from hdem_cli.recovery.common.streams import Streams

MOST_HOPS = 4
FEWEST_MISFITS = 3
FEWEST_SCANS, FEWEST_CHANNELS = 8, 20
MOST_COMPARED = 400
STRANGER = 0.1  # a neighbour is no closer than a stranger if this share of all channels are closer
STRANGER_IF_RIGHT, STRANGER_IF_WRONG = 0.04, 0.65  # probabilities
DECISIVE = 8.0  # log odds
WORTH = 60  # neighbours' errors are not independent, so all the channels count as at most this many


def misplaced_channels(streams: Streams, network: Network, bus: Array) -> Array:
    """Channels that move like some other part of the grid. If most do, that is an error."""
    ranks, misplaced = _ranks(*_signatures(streams), _neighbours(network, bus))
    for stream, own in (("SCADA", ranks[streams.pmus :]), ("PMU", ranks[: streams.pmus])):
        if _against(own) > DECISIVE:
            count = f"{(own > STRANGER).sum()} of {np.isfinite(own).sum()}"
            raise _disagreement(f"{count} {stream} channels do not move like the buses next to them")
    # A machine holds its own terminal, which may well move unlike the bus behind its transformer.
    beside_machine = network.adjacency()[network.machines.bus].nonzero()[1]
    return np.flatnonzero(misplaced & ~np.isin(bus, [*network.machines.bus, *beside_machine]))


def check_faults_fit(fits: Sequence[bool]) -> None:
    """One odd fault may be the fault's doing; most of them are the case's."""
    if (misfits := len(fits) - sum(fits)) >= max(FEWEST_MISFITS, len(fits) / 2):
        raise _disagreement(f"{misfits} of {len(fits)} faults fit no place in it")


def _disagreement(finding: str) -> InputError:
    return InputError(
        f"the data disagrees with the case: {finding}; check that network= is this grid's case and that the channels "
        "carry the right bus names, or use method=fusion"
    )


def _against(ranks: Array) -> float:
    """Log odds that the names are wrong."""
    stranger = ranks[np.isfinite(ranks)] > STRANGER
    each = np.log([(1 - STRANGER_IF_WRONG) / (1 - STRANGER_IF_RIGHT), STRANGER_IF_WRONG / STRANGER_IF_RIGHT])
    return float(each[stranger.astype(int)].sum() * min(1, WORTH / max(len(stranger), 1)))


def _signatures(streams: Streams) -> tuple[Array, Array]:
    """(channels, k): each channel's part in the data's clear patterns; and (channels,) the squared error of that."""
    moves = []
    for window in streams.sample.values():
        scans = window.beyond_pmus
        rounds, rows = window.snapshots(scans.rounds, np.zeros(len(streams.scan_noise.deviation)))
        if len(scans.clocks) > 1:  # scans on clocks of their own were interpolated, so the PMUs must be blurred alike
            beyond = window.deviation - window.deviation.mean(axis=1, keepdims=True)
            blurred = uniform_filter1d(beyond, round(1.4 * window.period), axis=0, mode="nearest")
            rows[:, : streams.pmus] += (blurred - beyond)[rounds]
        rows[:, : streams.pmus] += window.pmu_level
        # A PMU that was silent has only been guessed, and cannot bear witness.
        silent = np.isnan(streams.pmu.series.values[window.frames]).mean(axis=0).max() > 0.5
        moves.append(rows[: 0 if silent else None] / streams.noise)
    centre = sum(rows.sum(axis=0) for rows in moves) / max(sum(map(len, moves)), 1)
    moves = [rows - centre for rows in moves]
    patterns, rest, shares = clear_patterns(moves)
    if sum(map(len, moves)) < FEWEST_SCANS or np.sum(patterns**2) < 0.3 * len(patterns):
        patterns = patterns[:, :0]  # too little happened to tell
    strength = np.linalg.norm(patterns, axis=0)
    worth = 1 / max(np.sum(shares**2 / np.maximum([len(each) for each in moves], 1)), 1e-3)
    # The weak patterns tell places apart best, so they are boosted.
    signatures = patterns * strength**-0.5 * streams.noise[:, None]
    return signatures, streams.noise**2 * (1 + rest) * np.sum(1 / strength) / worth


def _neighbours(network: Network, bus: Array) -> sparse.coo_array:
    """(channels, channels): the nearest other channels, in branches crossed."""
    channels = sparse.csr_array((np.ones(len(bus)), (np.arange(len(bus)), bus)), shape=(len(bus), network.size))
    itself = sparse.eye_array(len(bus), format="csr")
    step = network.adjacency() + sparse.eye_array(network.size)
    reached, found = channels, 0 * itself
    for _ in range(MOST_HOPS):
        alone = sparse.diags_array((found.sum(axis=1) == 0).astype(float))
        reached = (alone @ reached @ step).sign()
        found = found + reached @ channels.T - alone
    found.eliminate_zeros()
    return found.tocoo()


def _ranks(signatures: Array, error: Array, neighbours: sparse.coo_array) -> tuple[Array, Array]:
    """The share of channels clearly closer to each than its neighbours (NaN if none could be), and gross misfits."""
    channel, neighbour = neighbours.coords
    nearest = np.full(len(signatures), np.inf)
    np.minimum.at(nearest, channel, ((signatures[channel] - signatures[neighbour]) ** 2).sum(axis=1))
    compared = np.arange(0, len(signatures), 1 + len(signatures) // MOST_COMPARED)
    if not signatures.shape[1] or len(compared) < FEWEST_CHANNELS:
        return np.full(len(signatures), np.nan), np.zeros(len(signatures), bool)
    distance = cdist(signatures, signatures[compared], "sqeuclidean")
    distance[compared, np.arange(len(compared))] = np.inf
    ranks = (distance + 2 * error[:, None] < nearest[:, None]).mean(axis=1)
    telling = np.isfinite(nearest) & (np.median(distance, axis=1) > 6 * error) & signatures.any(axis=1)
    telling &= telling.mean() > 0.25  # else the few that stand out do so by their own noise
    elsewhere = nearest > 30 * (distance.min(axis=1) + 2 * error)
    return np.where(telling, ranks, np.nan), telling & (ranks > 0.3) & elsewhere & (signatures.shape[1] >= 10)
