"""Turning what was fitted on a standardised sample into a model in the series' own units."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from hdem_cli.errors import InputError
from hdem_cli.identification.common.sample import LEVEL_PER_RECORD
from hdem_cli.identification.common.sampling import Sampled
from hdem_cli.identification.interface import Edges, Model
from hdem_cli.measurements.types import Array

_FEW_STEPS = 400


def require_steps(sampled: Sampled, needed: int, frames: int = 2) -> None:
    """Refuse a series with too few steps to determine the model."""
    if (steps := int(sampled.steps(frames))) < needed:
        raise InputError(
            f"{steps} steps are too few for this estimator, which needs {needed} for {sampled.sample.size} channels; "
            "give a longer record, or fewer channels with channels=, or use estimator=l0"
        )


def edges_of(weights: Array, names: tuple[str, ...], scale: Array) -> Edges:
    """The non-zero standardised `weights` [target, source] off the diagonal."""
    target, source = np.nonzero(weights * ~np.eye(len(names), dtype=bool))
    weight = weights[target, source] * scale[target] / scale[source]
    return Edges(tuple(names[node] for node in source), tuple(names[node] for node in target), weight)


def assemble(
    sampled: Sampled,
    transition: Array,
    process_noise: Array,
    *,
    more_states: Mapping[str, float] | None = None,
    sensor_noise: Array | None = None,
    notes: tuple[str, ...] = (),
    chosen: Mapping[str, float] | None = None,
    **fields: Any,
) -> Model:
    """The states are the sample's columns, then `more_states`, which maps each name to its unit."""
    sample, series, more_states = sampled.sample, sampled.sample.series, more_states or {}
    states, scale = (*sample.names, *more_states), np.append(sample.scale, list(more_states.values()))
    transition = transition * scale[:, None] / scale
    process_noise = _positive(process_noise) * np.outer(scale, scale)
    observation = np.zeros((len(series.channels), len(states)))
    observation[sample.channel, np.arange(sample.size)] = 1
    if sample.angles:
        # The common angle wanders freely: its noise is wide enough that any course of it fits.
        angles = series.values[:, sample.angles[:2]]
        widest = np.nanmax(np.abs(angles[sampled.stride :] - angles[: -sampled.stride]))
        states = (*states, series.channels[sample.angles[0]])
        transition, process_noise = block_diag(transition, 1), block_diag(process_noise, (3 * widest) ** 2)
        observation = np.column_stack([observation, np.isin(np.arange(len(observation)), sample.angles)])
        if len(sample.angles) > 1:
            notes = (*notes, f"Angles are relative to {states[-1]}.")
    longest = max(record.stop - record.start for record in series.records)
    drift_period = (longest if sampled.block == LEVEL_PER_RECORD else sampled.block) / series.rate
    if drift_period:
        notes = (*notes, f"The level drifts, so one was fitted for every {drift_period:.3g} s.")
    if (steps := sampled.steps(2)) < _FEW_STEPS:
        doubt = f"a standardised weight is uncertain by {steps**-0.5:.2f} or more, and weak edges are missed"
        notes = (*notes, f"With only {steps:.0f} steps, {doubt}.")
    return Model(
        step=sampled.step,
        states=states,
        transition=transition,
        process_noise=process_noise,
        channels=series.channels,
        observation=observation,
        sensor_noise=np.zeros(len(series.channels)) if sensor_noise is None else sensor_noise,
        level=np.nanmean(series.values, axis=0),
        drift_period=drift_period,
        notes=sample.notes + notes,
        chosen={**(chosen or {}), "seconds_used": sampled.steps(2) * sampled.step},
        **fields,
    )


def _positive(covariance: Array) -> Array:
    """Sampling error, once sensor noise is taken off, can leave a covariance slightly indefinite."""
    spread = np.sqrt(np.maximum(np.abs(np.diag(covariance)), 1e-14))
    correlation = (covariance + covariance.T) / (2 * np.outer(spread, spread))
    try:
        np.linalg.cholesky(correlation)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(correlation)
        correlation = (vectors * np.maximum(values, 1e-9)) @ vectors.T
    return correlation * np.outer(spread, spread)
