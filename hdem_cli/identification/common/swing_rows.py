"""Reading a grid off a first-order model of every bus's angle and frequency.

exp(A dt) is dense, so the graph is sought in its logarithm. There a bus's acceleration is linear in its own
frequency (damping over inertia) and in its angle to each neighbour (susceptance over inertia).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import expm, logm
from scipy.sparse.csgraph import connected_components

from hdem_cli.errors import InputError
from hdem_cli.identification.common.assembly import require_steps
from hdem_cli.identification.common.observed import FirstOrder
from hdem_cli.identification.common.regression import Row, Selector, feature_cost
from hdem_cli.identification.interface import BusChannels, Edges, Model, Parameters, Structure
from hdem_cli.measurements.types import Array

_DRAWS = 400


def is_whole_grid(structure: Structure, channels: int) -> bool:
    """Whether the channels are an angle and a frequency for each bus, and nothing else."""
    buses = structure.bus_channels
    if buses is None or structure.graph is not None or not structure.angles:
        return False
    return channels == 2 * len(buses.buses) > 2 and bool(np.all(buses.angle >= 0) and np.all(buses.frequency >= 0))


@dataclass(frozen=True)
class SwingRows:
    fit: FirstOrder
    buses: BusChannels
    angle: Array  # (buses, columns): each bus's angle, from the columns
    frequency: Array
    gram: Array  # of [angles, frequencies]
    cross: Array  # (buses, 2 buses): accelerations with the same
    total: Array  # (buses,)

    @classmethod
    def of(cls, fit: FirstOrder, buses: BusChannels) -> "SwingRows":
        sample, regression = fit.sampled.sample, fit.regression
        require_steps(fit.sampled, 3 * sample.size)
        generator = logm(regression.dense) / fit.sampled.step
        if np.abs(generator.imag).max() > 1e-6 * np.abs(generator.real).max():
            raise InputError("the series changes too fast for its sampling step to show lines; use estimator=swing")
        unscale = np.zeros((len(sample.series.channels), sample.size))
        unscale[sample.channel, np.arange(sample.size)] = sample.scale
        angle, frequency = unscale[buses.angle], unscale[buses.frequency]
        states, acceleration = np.vstack([angle, frequency]), frequency @ generator.real
        # A step's noise enters around its middle, so it is carried half a step back.
        back = frequency @ expm(-generator.real * fit.sampled.step / 2) / fit.sampled.step
        noise = np.sum(back @ regression.residual(regression.dense) * back, axis=1) / (
            1 - sample.size / regression.count
        )
        total = noise + np.sum(acceleration @ regression.gram * acceleration, axis=1)
        gram, cross = states @ regression.gram @ states.T, acceleration @ regression.gram @ states.T
        return cls(fit, buses, angle, frequency, gram, cross, total)

    def row(self, bus: int) -> Row:
        """Feature j is the angle of bus j less this bus's. This bus's own is minus its frequency."""
        size = len(self.total)

        def features(states: Array) -> Array:
            differences = states[..., :size] - states[..., bus, None]
            differences[..., bus] = -states[..., size + bus]
            return differences

        gram = features(features(self.gram).T)
        return Row(gram, features(self.cross[bus]), self.total[bus], self.fit.regression.count, (bus,))

    def on_support(self, support: Array) -> tuple[Array, Array, Array]:
        """The coefficients [bus, neighbour], their standard errors, and draws (draws, non-zeros) of their errors."""
        coefficients, errors, draws = np.zeros(support.shape), np.full(support.shape, np.inf), []
        generator = np.random.default_rng(0)
        for bus, allowed in enumerate(support):
            row = self.row(bus)
            coefficients[bus, allowed], inverse, variance = row.fit(np.flatnonzero(allowed).tolist())
            root = np.linalg.cholesky(inverse * variance / row.count)
            errors[bus, allowed] = np.linalg.norm(root, axis=1)
            draws.append(generator.standard_normal((_DRAWS, len(root))) @ root.T)
        return coefficients, errors, np.hstack(draws)

    def select(self, selector: Selector) -> Array:
        """The lines that either end chooses, and that both ends together support."""
        size = len(self.total)
        support = np.eye(size, dtype=bool)
        for bus in range(size):
            support[bus, selector(self.row(bus))] = True
        support |= support.T
        while True:
            coefficients, errors, _ = self.on_support(support)
            scores = coefficients / errors
            evidence = np.where(support & ~np.eye(size, dtype=bool), (scores + scores.T) / np.sqrt(2), np.inf)
            # Only a bus's weakest line goes at a time, since it may be hiding the next weakest.
            is_weak = (evidence < np.sqrt(feature_cost(self.fit.regression.count, size))) & (
                evidence <= np.minimum.outer(*[evidence.min(axis=1)] * 2)
            )
            if not is_weak.any():
                return support
            support &= ~is_weak

    def model(self, support: Array) -> Model:
        coefficients, errors, draws = self.on_support(support)
        damping, coupling = np.diag(coefficients), coefficients - np.diag(np.diag(coefficients))
        acceleration = (coupling - np.diag(coupling.sum(axis=1))) @ self.angle - damping[:, None] * self.frequency
        sample = self.fit.sampled.sample
        change = np.zeros((len(sample.series.channels), sample.size))
        change[self.buses.angle], change[self.buses.frequency] = self.frequency, acceleration
        transition = expm(sample.mixing @ change * self.fit.sampled.step)
        parameters = _parameters(self.buses.buses, support, coefficients, errors, draws)
        source, target = (tuple(self.buses.buses[bus] for bus in end) for end in np.nonzero(np.triu(support, 1)))
        edges = Edges(source, target, parameters.value[2 * len(support) :], directed=False)
        notes: tuple[str, ...] = ()
        if self.fit.misses_states:
            parameters = replace(parameters, determined=np.zeros_like(parameters.determined))
            notes = ("No parameter is determined: these buses alone follow no swing model. Try estimator=swing.",)
        elif not parameters.determined.all():
            notes = (f"The data does not determine {np.sum(~parameters.determined)} of the parameters.",)
        return replace(self.fit.model(transition, notes, edges=edges), parameters=parameters, bus_channels=self.buses)


def _parameters(buses: tuple[str, ...], support: Array, coefficients: Array, errors: Array, draws: Array) -> Parameters:
    """A line has one susceptance, so its two coefficients give the ratio of its ends' inertias."""
    size = len(buses)
    source, target = np.nonzero(np.triu(support, 1))
    place = np.cumsum(support).reshape(support.shape) - 1
    drawn = coefficients[support] + np.vstack([np.zeros(draws.shape[1]), draws])  # the estimate itself comes first
    forward, backward = drawn[:, place[source, target]], drawn[:, place[target, source]]
    forward_error, backward_error = errors[source, target], errors[target, source]
    is_clear = (forward[0] > 2 * forward_error) & (backward[0] > 2 * backward_error)
    floored = np.maximum(forward, forward_error), np.maximum(backward, backward_error)
    weight = 1 / np.hypot(forward_error / floored[0][0], backward_error / floored[1][0])
    incidence = (np.eye(size)[source] - np.eye(size)[target]) * weight[:, None]
    inertia = np.exp(np.log(floored[1] / floored[0]) * weight @ np.linalg.pinv(incidence).T)
    inertia /= inertia.sum(axis=1, keepdims=True)
    trust = 1 / (1 + (inertia[0, source] * forward_error / (inertia[0, target] * backward_error)) ** 2)
    susceptance = trust * inertia[:, source] * forward + (1 - trust) * inertia[:, target] * backward
    values = np.hstack([inertia, inertia * drawn[:, np.diag(place)], susceptance])
    margin = 1.96 * values[1:].std(axis=0)
    joined = np.zeros_like(support)
    joined[source[is_clear], target[is_clear]] = True
    return Parameters(
        kind=("inertia",) * size + ("damping",) * size + ("susceptance",) * len(source),
        name=buses + buses + tuple(f"{buses[one]}-{buses[other]}" for one, other in zip(source, target, strict=True)),
        value=values[0],
        lower=values[0] - margin,
        upper=values[0] + margin,
        # Nothing ties the inertia of one island to another's.
        determined=(margin < np.abs(values[0])) & (connected_components(joined, directed=False)[0] == 1),
        are_ratios=True,
    )
