"""Fisher's information for one frame, as an integral over frequency.

At angular frequency w the dynamic stiffness is Z = laplacian - w^2 inertia + i w damping, and the observed angles have
the spectrum G noise G* + floor, where G holds the observed rows of Z^-1. Each unknown changes that spectrum by
a x y* + conjugate, with vectors x and y. So every entry of the information is a product of two inner products, and
a whole block is a Hadamard product of Gram matrices.

Aliased tails are counted as sensor noise. That is an approximation, which sets the search's steps and the intervals'
widths but not the estimate.
"""

from dataclasses import dataclass

import numpy as np

from hdem_cli.grid.swing import Swing
from hdem_cli.identification.swing.floor import Floor, noise_floor
from hdem_cli.identification.swing.layout import Layout, contrasts
from hdem_cli.measurements.types import Array

_SPACING = 1.3  # between frequencies, as a share of the distance to the nearest pole
_MOST_FREQUENCIES = 400
_BATCH_VALUES = 100_000
_ROUNDING = 1e-6  # of single precision, which could leave the matrix indefinite


def spectral_information(layout: Layout, unknowns: Array) -> Array:
    swing = layout.swing(unknowns)
    frequencies, widths = _quadrature(swing, layout.step)
    information = np.zeros((layout.size, layout.size))
    dynamic = slice(layout.sensor_noise.start)
    # The floor of each PMU follows three logs: its angle noise, its frequency noise, and power noise / inertia^2.
    count = len(layout.observed)
    crossed, own = np.zeros((3, count, dynamic.stop)), np.zeros((3, 3, count, count))
    batch = max(1, _BATCH_VALUES // swing.graph.size**2)
    for first in range(0, len(frequencies), batch):
        omega, weight = frequencies[first : first + batch], widths[first : first + batch] * layout.step / (2 * np.pi)
        floor = noise_floor(layout, unknowns, omega)
        grams = _Grams.of(layout, swing, omega, floor)
        grams.add_dynamic(information, layout, swing, omega, weight)
        slopes = floor.slopes * weight[:, None]
        crossed += (slopes.transpose(2, 0, 1) @ grams.with_floor(swing, omega).swapaxes(0, 1)).swapaxes(0, 1)
        own += np.einsum("afi,bfj,fij->abij", slopes, floor.slopes, np.abs(grams.precision) ** 2, optimize=True)
        precision = np.einsum("fii->fi", grams.precision).real
        own[:, :, range(count), range(count)] += np.einsum("f,abfi->abi", weight, floor.local_information(precision))
    information = np.triu(information) + np.triu(information, 1).T
    information[np.diag_indices_from(information)] *= 1 + _ROUNDING
    chain = floor.chain
    mixed = chain.T @ crossed.reshape(3 * count, -1)
    information[:, dynamic] += mixed
    information[dynamic] += mixed.T
    return information + chain.T @ own.swapaxes(1, 2).reshape(3 * count, -1) @ chain


def _quadrature(swing: Swing, step: float) -> tuple[Array, Array]:
    """Frequencies and their widths, closest where the resonances are sharp. Modes above Nyquist's are included."""
    poles = np.linalg.eigvals(swing.dynamics.toarray())
    poles = poles[poles.imag >= 0]
    top = np.clip(1.1 * poles.imag.max(), np.pi / step, 1.8 * np.pi / step)
    grid = np.linspace(0, top, 8 * _MOST_FREQUENCIES)
    distance = np.abs(1j * grid[:, None] - poles).min(axis=1)
    density = 1 / np.clip(_SPACING * distance, top / _MOST_FREQUENCIES, top / 20)
    position = np.cumsum(density) * grid[1]
    marks = np.interp(np.linspace(position[0], position[-1], 2 * int(position[-1]) + 1), position, grid)
    return marks[1::2], np.diff(marks[::2])


@dataclass(frozen=True)
class _Grams:
    """Inner products under the inverse spectrum, (frequencies, ., .), in single precision.

    A `force` is the readings' response to a unit force at a bus; an `angle` is their covariance with a bus's angle.
    """

    force_force: Array
    angle_angle: Array
    angle_force: Array
    sensor_force: Array
    sensor_angle: Array
    precision: Array

    @classmethod
    def of(cls, layout: Layout, swing: Swing, omega: Array, floor: Floor) -> "_Grams":
        observed, buses = layout.observed, np.arange(swing.graph.size)
        stiffness = np.tile(swing.laplacian.toarray().astype(complex), (len(omega), 1, 1))
        stiffness[:, buses, buses] += np.outer(1j * omega, swing.damping) - np.outer(omega**2, swing.inertia)
        response = np.linalg.inv(stiffness)
        force = response[:, observed[1:]] - response[:, observed[:1]]
        angle = (force * swing.noise) @ response.conj()
        spectrum = angle[:, :, observed[1:]] - angle[:, :, observed[:1]] + floor.level[:, :1, None]
        spectrum[:, range(len(observed) - 1), range(len(observed) - 1)] += floor.level[:, 1:]
        whiten = np.linalg.inv(np.linalg.cholesky(spectrum))
        force, angle = (whiten @ force).astype(np.complex64), (whiten @ angle).astype(np.complex64)
        sensor = (whiten @ contrasts(len(observed))).astype(np.complex64)
        pairs = (force, force), (angle, angle), (angle, force), (sensor, force), (sensor, angle), (sensor, sensor)
        return cls(*(left.conj().swapaxes(1, 2) @ right for left, right in pairs))

    def add_dynamic(self, information: Array, layout: Layout, swing: Swing, omega: Array, weight: Array) -> None:
        """Add the blocks on and above the diagonal, among inertia, damping, susceptance and power noise."""
        graph = swing.graph
        # Each kind of stiffness: its place among the unknowns, its factor at each frequency, and its values.
        at_buses = [(layout.inertia, -(omega**2), swing.inertia), (layout.damping, 1j * omega, swing.damping)]
        at_lines = [(layout.susceptance, np.ones_like(omega), swing.susceptance)]

        def across(gram: Array, axis: int) -> Array:
            return gram.take(graph.source, axis) - gram.take(graph.target, axis)

        def total(factor: Array, terms: Array) -> Array:
            return np.tensordot((2 * weight * factor).astype(np.complex64), terms, 1).real

        buses = [self.force_force, self.angle_angle.conj(), self.angle_force, self.angle_force.swapaxes(1, 2)]
        mixed = [across(gram, 2) for gram in buses]
        lines = [across(gram, 1) for gram in mixed]
        for rows, columns, grams in (
            (at_buses, at_buses, buses),
            (at_buses, at_lines, mixed),
            (at_lines, at_lines, lines),
        ):
            direct, swapped = grams[0] * grams[1], grams[2] * grams[3]
            for row, row_factor, row_values in rows:
                for column, factor, values in columns:
                    if column.start >= row.start:
                        block = total(row_factor.conj() * factor, direct) + total(row_factor * factor, swapped)
                        information[row, column] += block * np.outer(row_values, values)
        with_noise = (
            self.angle_force * self.force_force.conj(),
            across(self.angle_force, 1) * across(self.force_force, 1).conj(),
        )
        for rows, terms in zip((at_buses, at_lines), with_noise, strict=True):
            for row, factor, values in rows:
                information[row, layout.power_noise] -= total(factor, terms) * np.outer(values, swing.noise)
        block = np.tensordot(weight, np.abs(self.force_force * swing.noise) * np.abs(self.force_force), 1)
        information[layout.power_noise, layout.power_noise] += block * swing.noise[:, None]

    def with_floor(self, swing: Swing, omega: Array) -> Array:
        """(frequencies, PMUs, unknowns but the sensors'): the information shared with each PMU's floor."""
        source, target = swing.graph.source, swing.graph.target
        force, angle = self.sensor_force, self.sensor_angle.conj()
        at_buses = force * angle
        at_lines = (force.take(source, 2) - force.take(target, 2)) * (angle.take(source, 2) - angle.take(target, 2))
        omega = omega[:, None, None]
        blocks = [
            at_buses.real * (2 * omega**2 * swing.inertia),
            at_buses.imag * (2 * omega * swing.damping),
            at_lines.real * (-2 * swing.susceptance),
            np.abs(force) ** 2 * swing.noise,
        ]
        return np.concatenate(blocks, axis=2)
