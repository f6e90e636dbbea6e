"""Small neural networks: the smooth members of the default model, where trees move in steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from seuil.core.threads import blocks
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.learning.balancing.space import spread_sample
from seuil.learning.ensemble.sample import Fold, WeightedMatrix

#: The flags of one column's categories, and those of all the columns, unless each has just one.
_MOST_CATEGORIES, _MOST_FLAGS = 40, 8000
_LARGEST_INPUT = 5.0
_BATCH, _POSITIVES_A_BATCH = 128, 32
_MOST_ROWS_A_CLASS = 20_000


@dataclass(frozen=True, eq=False)
class Inputs:
    """Features as a network reads them: scaled numbers, then indicators of codes and gaps."""

    #: A number enters as `asinh((x - center) / scale) * gain`, within ±5; a missing one as 0.
    numbers: Ints
    center: Floats
    scale: Floats
    gain: Floats
    #: A flag is 1 where its feature equals its code; code -1 stands for a missing value.
    flags: Ints
    codes: Ints

    @classmethod
    def learn(cls, matrix: Array, categorical: Bools) -> Inputs:
        """Scales that one outlier does not upset."""
        numbers, scales, flags = [], [], []
        most = int(np.clip(_MOST_FLAGS // max(categorical.sum(), 1), 1, _MOST_CATEGORIES))
        for feature, values in enumerate(np.sort(spread_sample(matrix).T.astype(float), axis=1)):
            known = values[~np.isnan(values)]
            if 0 < len(known) < len(values):
                flags.append((feature, -1))
            if len(known) and categorical[feature]:
                flags += [(feature, code) for code in range(min(int(known[-1]) + 1, most))]
            elif len(known) and known[0] < known[-1]:
                low, high = known[len(known) // 100], known[-1 - len(known) // 100]
                bulk = known.clip(low, high) if low < high else known
                center, scale = bulk.mean(), bulk.std()
                numbers.append(feature)
                scales.append((center, scale, 1 / np.arcsinh((bulk - center) / scale).std()))
        center, scale, gain = np.array(scales, dtype=np.float64).reshape(-1, 3).T
        features, codes = np.reshape(flags, (-1, 2)).astype(np.intp).T
        return cls(np.array(numbers, dtype=np.intp), center, scale, gain, features, codes)

    def __len__(self) -> int:
        return len(self.numbers) + len(self.flags)

    def of(self, matrix: Array, dtype: type = np.float64) -> Array:
        """The inputs of each row."""
        scales: Array = np.array([self.center, self.scale, self.gain], dtype=dtype)
        center, scale, gain = scales
        inputs: Array = np.empty((len(matrix), len(self)), dtype=dtype)
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            numbers = np.arcsinh((matrix[:, self.numbers] - center) / scale) * gain
        numbers[np.isnan(numbers)] = 0
        inputs[:, : len(self.numbers)] = numbers.clip(-_LARGEST_INPUT, _LARGEST_INPUT)
        coded = matrix[:, self.flags]
        inputs[:, len(self.numbers) :] = (coded == self.codes.astype(np.float32)) | (
            np.isnan(coded) & (self.codes < 0)
        )
        return inputs


@dataclass(frozen=True, eq=False)
class Network:
    """Log-odds: `offset + inputs @ direct + max(inputs @ hidden + bias, 0) @ output`."""

    inputs: Inputs
    direct: Floats
    hidden: Floats
    bias: Floats
    output: Floats
    offset: float

    def predict(self, matrix: Array) -> Floats:
        """The log-odds of each row."""
        logits = np.empty(len(matrix))
        for block in blocks(len(matrix), 1024):
            inputs = self.inputs.of(matrix[block])
            units = inputs @ self.hidden
            units += self.bias
            logits[block] = inputs @ self.direct + np.maximum(units, 0, out=units) @ self.output
        return logits + self.offset

    @classmethod
    def mean(cls, networks: Sequence[Network]) -> Network:
        """One wider network that gives the mean of their log-odds."""
        return cls(
            networks[0].inputs,
            np.mean([network.direct for network in networks], axis=0),
            np.hstack([network.hidden for network in networks]),
            np.hstack([network.bias for network in networks]),
            np.hstack([network.output for network in networks]) / len(networks),
            float(np.mean([network.offset for network in networks])),
        )


@dataclass(frozen=True)
class NetworkParameters:
    """With no `units`, the network is a logistic regression."""

    units: int
    steps: int
    #: The weight decay, times the number of rows of the rarer class.
    decay: float
    rate: float = 0.03


NETWORKS = (
    NetworkParameters(units=32, steps=600, decay=0.1),
    NetworkParameters(units=0, steps=250, decay=2),
)


def fit_networks(
    folds: Sequence[Fold], inputs: Inputs, settings: Sequence[NetworkParameters]
) -> list[list[Network]]:
    """For each of the settings, a network for each fold."""
    rng = np.random.default_rng(folds[0].seed)
    samples = [fold.train.thinned(_MOST_ROWS_A_CLASS, rng) for fold in folds]
    table = np.concatenate([inputs.of(sample.matrix, np.float32) for sample in samples])
    starts = np.cumsum([0, *map(len, samples)])
    steps = max(parameters.steps for parameters in settings)
    batches = np.stack(
        [
            start + _batches(sample, steps, rng)
            for start, sample in zip(starts, samples, strict=False)
        ],
        axis=1,
    )
    rare = min(min(s.positive.sum(), (~s.positive).sum()) for s in samples)
    batch_odds = _POSITIVES_A_BATCH / (_BATCH - _POSITIVES_A_BATCH)
    offsets = [np.log(sample.odds / batch_odds) for sample in samples]
    return [
        [
            Network(inputs, direct[:, 0], hidden, bias[0], output[:, 0], float(last[0, 0] + offset))
            for offset, direct, last, hidden, bias, output in zip(
                offsets,
                *_adam(table, batches[: parameters.steps], parameters, rare, rng),
                strict=True,
            )
        ]
        for parameters in settings
    ]


def _batches(sample: WeightedMatrix, steps: int, rng: np.random.Generator) -> Ints:
    """The rows of each step. A fixed number are positive, so that no step is without one."""
    parts = []
    sizes = _POSITIVES_A_BATCH, _BATCH - _POSITIVES_A_BATCH
    for side, size in zip((sample.positive, ~sample.positive), sizes, strict=True):
        rows, weights = np.flatnonzero(side), sample.weights[side]
        # Systematic sampling: each row is drawn as often as its weight asks, to within one.
        edges = np.rint(weights.cumsum() / weights.sum() * steps * size).astype(np.intp)
        drawn = np.repeat(rows, np.diff(edges, prepend=0))
        parts.append(rng.permutation(drawn).reshape(steps, size))
    return np.hstack(parts)


def _adam(
    table: Array, batches: Ints, parameters: NetworkParameters, rare: int, rng: np.random.Generator
) -> list[Floats]:
    """Adam (Kingma and Ba, 2015), on all the folds at once."""
    folds, width, units = batches.shape[1], table.shape[1], parameters.units
    shapes = [(width, 1), (1, 1), (width, units), (1, units), (units, 1)]
    cuts = np.cumsum([folds * rows * columns for rows, columns in shapes])

    def views(flat: Array) -> list[Array]:
        return [
            part.reshape(folds, *shape)
            for part, shape in zip(np.split(flat, cuts[:-1]), shapes, strict=True)
        ]

    values, gradient, decay, mean, square = np.zeros((5, cuts[-1]), dtype=np.float32)
    layers, gradients = views(values), views(gradient)
    _, _, hidden, bias, output = layers
    for weights, deviation in ((hidden, max(width, 1) ** -0.5), (bias, 0.3), (output, 0.05)):
        weights[:] = rng.normal(0, deviation, weights.shape)
    for weights in views(decay)[::2]:
        weights[:] = parameters.decay / rare
    target = (np.arange(_BATCH) < _POSITIVES_A_BATCH).astype(np.float32)[:, np.newaxis]
    for step, batch in enumerate(batches, 1):
        backpropagate(layers, table.take(batch, axis=0), target, gradients)
        gradient += decay * values
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        rate = (
            parameters.rate
            * (1 - step / (len(batches) + 1))
            * (1 - 0.99**step) ** 0.5
            / (1 - 0.9**step)
        )
        values -= rate * mean / (np.sqrt(square) + 1e-6)
        if not step % 16:  # decay would make dead weights subnormal, which is very slow
            for flat, tiny in ((values, 1e-8), (mean, 1e-12), (square, 1e-24)):
                flat[np.abs(flat) < tiny] = 0
    return views(values.astype(np.float64))


def backpropagate(layers: list[Array], inputs: Array, target: Array, out: list[Array]) -> None:
    """Write the gradient of each fold's mean log loss, for each of its layers, to `out`."""
    direct, offset, hidden, bias, output = layers
    active = inputs @ hidden
    active += bias
    np.maximum(active, 0, out=active)
    error = (expit(inputs @ direct + active @ output + offset) - target) / len(target)
    # Each unit's output weight is a common factor of its gradients, so it is applied last.
    back = np.sign(active) * error
    np.matmul(inputs.mT, error, out=out[0])
    error.sum(axis=1, keepdims=True, out=out[1])
    np.multiply(inputs.mT @ back, output.mT, out=out[2])
    np.multiply(back.sum(axis=1, keepdims=True), output.mT, out=out[3])
    np.matmul(active.mT, error, out=out[4])
