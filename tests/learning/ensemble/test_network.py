import numpy as np
import pytest

from seuil.learning.ensemble.network import Inputs, Network, backpropagate


def test_the_gradient_is_that_of_the_log_loss_of_the_network_that_predicts():
    rng = np.random.default_rng(0)
    matrix, target = rng.normal(size=(2, 30, 3)), rng.integers(2, size=(30, 1))
    inputs = Inputs.learn(matrix[0], np.zeros(3, dtype=bool))
    layers = [rng.normal(size=(2, *shape)) for shape in [(3, 1), (1, 1), (3, 4), (1, 4), (4, 1)]]
    gradients = [np.empty_like(layer) for layer in layers]
    backpropagate(layers, np.stack([inputs.of(rows) for rows in matrix]), target, gradients)

    def loss(fold):
        direct, offset, hidden, bias, output = (layer[fold] for layer in layers)
        network = Network(inputs, direct[:, 0], hidden, bias[0], output[:, 0], offset.item())
        z = network.predict(matrix[fold])
        return np.mean(np.logaddexp(0, z) - target[:, 0] * z)

    for layer, gradient in zip(layers, gradients, strict=True):
        for at in np.ndindex(layer.shape):
            before = loss(at[0])
            layer[at] += 1e-7
            assert gradient[at] == pytest.approx((loss(at[0]) - before) / 1e-7, abs=1e-5)
            layer[at] -= 1e-7


def test_the_mean_of_networks_gives_the_mean_of_their_log_odds():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(50, 3))
    inputs = Inputs.learn(matrix, np.zeros(3, dtype=bool))
    networks = [
        Network(inputs, *(rng.normal(size=shape) for shape in (3, (3, 4), 4, 4)), offset)
        for offset in (1, 2, 6)
    ]
    expected = np.mean([network.predict(matrix) for network in networks], axis=0)
    assert Network.mean(networks).predict(matrix) == pytest.approx(expected)
