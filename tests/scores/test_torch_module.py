"""A density as a torch module: its values, its exact derivative, and the derivatives that it refuses."""

import copy
import pickle

import numpy as np
import pytest
from exact_laws import UsersClass, skewed_model

import bspline_nets as bn

torch = pytest.importorskip("torch")
func = torch.func
functional = torch.autograd.functional
pytestmark = [pytest.mark.extras, pytest.mark.filterwarnings("ignore:.*torch.jit.script:FutureWarning")]

MIXTURE = bn.GaussianMixture([1, 2], [[0, 1], [2, -1]], [0.3, 1])
SCORE = bn.to_torch(MIXTURE, "ddpm")
X = torch.tensor([[0.5, 0.2], [1.5, -1.0], [-0.3, 0.9]], dtype=torch.float64)
T = torch.tensor([0.05, 0.2, 0.6], dtype=torch.float64)


def at_times(x):
    return SCORE(x, T)


def total(x):
    return SCORE(x, T).sum()


def autograd_jacobian():
    """The score's Jacobian (3, 2, 3, 2), from torch's own mixture and nothing of ours."""
    laws = torch.distributions
    m = torch.exp(-(0.05 * T + 4.975 * T**2))[:, None, None]
    variances = m**2 * torch.tensor(MIXTURE.variances)[:, None] + 1 - m**2
    normals = laws.Independent(laws.Normal(m * torch.tensor(MIXTURE.means), variances.sqrt()), 1)
    law = laws.MixtureSameFamily(laws.Categorical(torch.tensor(MIXTURE.weights)), normals)
    return functional.hessian(lambda x: law.log_prob(x).sum(), X)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    "t", [1, 1.0, torch.tensor(1), torch.ones(1), torch.ones(3, dtype=int), torch.ones(3, 1)]
)
def test_the_result_has_the_dtype_of_x_for_any_form_of_t(dtype, t):
    x = X.to(dtype, copy=True).requires_grad_()
    found = bn.to_torch(MIXTURE, "edm", "x0")(x, t)
    exact = MIXTURE.predict(x.detach().numpy(), 1, "edm", "x0")
    torch.testing.assert_close(found, torch.tensor(exact, dtype=dtype), rtol=0, atol=0)
    assert torch.autograd.grad(found.sum(), x)[0].dtype == dtype


def test_any_leading_dimensions_are_a_batch():
    torch.testing.assert_close(SCORE(X.expand(4, 3, 2), T.expand(4, 3)), at_times(X).expand(4, 3, 2))
    torch.testing.assert_close(SCORE(X[1], T[1]), at_times(X)[1])
    assert SCORE(X[:0], 0.5).shape == (0, 2)


def test_a_last_time_that_float32_rounded_up_is_the_last_time():
    score = bn.to_torch(MIXTURE, bn.Schedule(1, t_max=0.1))
    torch.testing.assert_close(score(X, torch.tensor(0.1)), score(X, 0.1), rtol=0, atol=0)


@pytest.mark.parametrize("quantity", ["score", "noise", "x0", "v", "velocity"])
@pytest.mark.parametrize("kind", ["mixture", "user's class", "model"])
def test_gradcheck_in_both_modes(kind, quantity):
    model, mean, _ = skewed_model()  # its Jacobians are not symmetric
    source = {"mixture": MIXTURE, "user's class": UsersClass(MIXTURE), "model": model}[kind]
    x = X + torch.tensor(mean) * (kind == "model")
    module = bn.to_torch(source, "flow", quantity)
    assert torch.autograd.gradcheck(
        lambda x: module(x, T), x.requires_grad_(), check_forward_ad=True, atol=1e-6
    )


@pytest.mark.parametrize(
    "jacobian",
    [
        func.jacrev(at_times),
        func.jacfwd(at_times),
        lambda x: functional.jacobian(at_times, x),
        lambda x: functional.jacobian(at_times, x, vectorize=True),
        lambda x: functional.jacobian(at_times, x, vectorize=True, strategy="forward-mode"),
        lambda x: torch.einsum("nab,nk->nakb", func.vmap(func.jacrev(SCORE))(x, T), torch.eye(3).double()),
    ],
)
def test_every_way_to_a_jacobian(jacobian):
    torch.testing.assert_close(jacobian(X), autograd_jacobian(), rtol=0, atol=1e-13)


def test_a_product_by_two_backward_passes():
    _, product = functional.jvp(at_times, X, X)
    torch.testing.assert_close(product, torch.tensordot(autograd_jacobian(), X), rtol=0, atol=1e-13)


def test_hutchinsons_probes_sum_to_the_divergence():
    _, pull_back = func.vjp(at_times, X)
    probes = torch.tensor([[1.0, 1.0], [1.0, -1.0]]).double()[:, None].expand(2, 3, 2)
    (products,) = func.vmap(pull_back)(probes)
    np.testing.assert_allclose(
        (products * probes).sum(2).mean(0), MIXTURE.divergence(X, T, "ddpm"), rtol=1e-13
    )


def through_a_jacobian(x, **options):
    x = x.clone().requires_grad_()
    (functional.jacobian(at_times, x, create_graph=True, **options).sum() + x.sum()).backward()


@pytest.mark.parametrize(
    ("derivative", "cause"),
    [
        (func.jacrev(func.jacrev(total)), "only once in x"),
        (func.jacrev(func.jacfwd(total)), "only once in x"),
        (func.jacfwd(func.jacrev(total)), "only once in x"),
        (func.jacfwd(func.jacfwd(total)), "only once in x"),
        (lambda x: functional.hvp(total, x, x), "only once in x"),
        (through_a_jacobian, "only once in x"),
        (lambda x: through_a_jacobian(x, vectorize=True), "no graph under vectorize"),
        (lambda x: func.jacrev(SCORE, argnums=1)(x, T), "no derivative in t"),
        (lambda x: func.jacfwd(SCORE, argnums=1)(x, T), "no derivative in t"),
        (lambda x: func.jacrev(func.jacrev(SCORE), argnums=1)(x, T), "no derivative in t"),
    ],
)
def test_an_unknown_derivative_raises_and_is_never_0(derivative, cause):
    with pytest.raises(NotImplementedError, match=cause):
        derivative(X)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
@pytest.mark.parametrize("source", [MIXTURE, skewed_model()[0]])
def test_a_copy_keeps_the_schedule_and_the_quantity(clone, source):
    module = clone(bn.to_torch(source, "cosine", "v")).float().to("cpu")
    np.testing.assert_array_equal(module(X, T), source.predict(X, T, "cosine", "v"))


def test_the_tools_know_the_modules_schedule_and_dimension():
    np.testing.assert_array_equal(bn.sample(SCORE, 5, rng=0), bn.sample(MIXTURE, 5, schedule="ddpm", rng=0))
    assert np.max(bn.score_error(SCORE, MIXTURE, 0.3).value) < 1e-12


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: SCORE(X.half(), 0.5), ValueError, "float32 or float64"),
        (
            lambda: SCORE(X.numpy(), 0.5),
            ValueError,
            r"must be a tensor, but it is an array of shape \(3, 2\)",
        ),
        (lambda: SCORE(X.T, 0.5), ValueError, r"shape \(..., 2\)"),
        (lambda: SCORE(X, T[:2]), ValueError, r"have shape \(3,\)"),
        (lambda: SCORE(X, 999), ValueError, "outside"),
        (lambda: bn.to_torch(MIXTURE, quantity="epsilon"), ValueError, "quantity must be one of"),
        (lambda: bn.to_torch(MIXTURE, dtype="float32"), TypeError, "follows the dtype of x"),
        (lambda: bn.to_torch(bn.identity(1, 2), schedule="edm"), TypeError, "takes only dtype"),
        (lambda: bn.to_torch(np.zeros(500)), ValueError, "a density, a fitted model or a network"),
        (lambda: bn.to_onnx(MIXTURE), ValueError, "only a network has layers"),
    ],
)
def test_bad_input_is_refused(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()
