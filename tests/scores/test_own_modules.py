"""A user's torch module as a score. Each module here gives -x, the score of the standard normal law."""

import pytest

import bspline_nets as bn

pytestmark = [pytest.mark.extras, pytest.mark.filterwarnings("ignore:.*torch.jit.script:FutureWarning")]
torch = pytest.importorskip("torch")

NORMAL = bn.GaussianMixture([1], [0.0], [1.0])


class TwoTensors(torch.nn.Module):
    def forward(self, x, t):
        return -x


class OneTensor(torch.nn.Module):
    def forward(self, points_and_times, *, verbose=False):
        return -points_and_times[:, :-1]


class WithBuffer(TwoTensors):
    def __init__(self, name, values):
        super().__init__()
        self.register_buffer(name, values)


def compiled(module):
    return torch.compile(module, backend="eager")


@pytest.mark.parametrize("wrap", [lambda module: module, compiled, torch.nn.DataParallel])
@pytest.mark.parametrize("kind", [TwoTensors, OneTensor])
def test_a_wrapped_module_gets_the_arguments_of_the_one_inside(kind, wrap):
    assert bn.score_error(wrap(kind()), NORMAL, 0.5, points=256).value < 1e-12


@pytest.mark.parametrize(
    ("name", "values"), [("steps", torch.arange(3)), ("time_range", torch.tensor([0.1, 1.0]).double())]
)
def test_a_buffer_changes_neither_the_points_nor_the_call(name, values):
    assert bn.score_error(WithBuffer(name, values), NORMAL, 0.5, points=256).value < 1e-12


def test_a_compiled_score_network_keeps_its_times_and_its_quantity():
    step = bn.SplineDensity([1, 3], 0)
    net = bn.compact.score(step, 0.1, 0.1, 0.5, quantity="noise", method="folded")
    module = compiled(bn.to_torch(net))
    with pytest.raises(ValueError, match=r"t_min = 0.01 is outside this network's range \[0.1, 0.5\]"):
        bn.sample(module, 3, t_min=0.01)
    with torch.compiler.set_stance("force_eager"):
        assert bn.score_error(module, step, 0.3, points=64).value < 0.1
