"""A network's non-zeros as the parameters of a torch module."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from oracles import expressions

import bspline_nets as bn

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.extras

UNIFORM = bn.SplineDensity([1, 1], degree=0)


def pattern(network):
    return [(np.transpose(A.nonzero()).tolist(), np.flatnonzero(b).tolist()) for A, b in network.layers()]


@settings(max_examples=25)
@given(expressions())
def test_the_module_computes_the_network_with_S_parameters_and_comes_back(expression):
    net, function = expression
    module = bn.to_torch(net, trainable=True)
    x = np.random.default_rng(0).normal(size=(5, 2))
    assert sum(parameter.numel() for parameter in module.parameters()) == net.size.S
    np.testing.assert_allclose(module(torch.tensor(x)).detach(), function(x), atol=1e-9)
    np.testing.assert_allclose(bn.from_torch(module)(x), function(x), atol=1e-9)


@pytest.mark.parametrize(
    ("optimiser", "rate"), [("SGD", 0.1), ("Adam", 0.02), ("AdamW", 0.02), ("LBFGS", 0.5)]
)
def test_an_optimiser_lowers_the_loss_and_keeps_the_zeros(optimiser, rate):
    absolute = bn.Network([([[1, 0], [-1, 0], [0, 1]], [0, 0, 2]), ([[1, 1, 0.5]], [0])])
    module = bn.to_torch(absolute, "float32", trainable=True)
    x = torch.cartesian_prod(torch.linspace(-1, 1, 9), torch.linspace(-1, 1, 3))
    steps = getattr(torch.optim, optimiser)(module.parameters(), rate)

    def loss():
        steps.zero_grad()
        value = (module(x)[:, 0] - 2 * x[:, 0].abs() - x[:, 1] - 2).square().mean()
        value.backward()
        return value

    losses = [steps.step(loss).item() for _ in range(60)]
    assert losses[-1] < losses[0] / 50
    trained = bn.from_torch(module)
    assert pattern(trained) == pattern(absolute)
    np.testing.assert_allclose(trained(x.numpy()), module(x).detach(), atol=1e-5)


def test_a_loss_may_hold_the_module_s_own_derivative():
    module = bn.to_torch(bn.Network([([[2.0]], [1]), ([[3.0]], [0])]), trainable=True)
    x = torch.ones(1, 1, dtype=torch.float64, requires_grad=True)
    (slope,) = torch.autograd.grad(module(x).sum(), x, create_graph=True)
    slope.sum().backward()
    assert [layer.weight.grad.item() for layer in module.layers] == [3, 2]


def test_a_trained_score_network_keeps_its_meaning_and_claims_no_bound(tmp_path):
    net = bn.compact.score(UNIFORM, 0.1, 0.5, 1, "flow")
    module = bn.to_torch(net, trainable=True)
    fresh = copy.deepcopy(module)
    with torch.no_grad():
        module.layers[-1].weight *= 2
        module.layers[-1].bias *= 2
    torch.save(module.state_dict(), tmp_path / "state.pt")
    fresh.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))

    bn.from_torch(fresh).save(tmp_path / "trained.npz")
    trained = bn.load(tmp_path / "trained.npz")
    assert (trained.schedule, trained.t_min, trained.t_max) == (bn.Schedule("flow"), 0.5, 1)
    assert (trained.method, trained.about.name, trained.size.S) == ("trained", "trained.score", net.size.S)
    assert "eps" not in trained.about.parameters
    np.testing.assert_allclose(trained.score([[0.3]], 0.7), 2 * net.score([[0.3]], 0.7))
    assert bn.from_torch(fresh.float()).dtype == "float32"
    with pytest.raises(ValueError, match="claims no bound"):
        bn.verify.ScoreReport.measure(trained, UNIFORM)


def test_weights_that_training_has_ruined_are_refused():
    module = bn.to_torch(bn.identity(1, 2), trainable=True)
    with torch.no_grad():
        module.layers[0].weight[0] = torch.nan
    with pytest.raises(ValueError, match="finite"):
        bn.from_torch(module)
