"""Export to ONNX and PyTorch, and import from PyTorch, checked in those libraries' own runtimes."""

import copy
import importlib
import json
import sys

import numpy as np
import pytest
from commands import command
from hypothesis import given
from oracles import expressions, in_domain
from scipy import sparse

import bspline_nets as bn

onnx, onnxruntime, torch = (pytest.importorskip(name) for name in ("onnx", "onnxruntime", "torch"))
nn = torch.nn
pytestmark = pytest.mark.extras


def run_onnx(model, x):
    onnx.checker.check_model(model, full_check=True)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"input": x})[0]


def load_module(path):
    from bspline_nets.network.to_torch import SparseNetwork  # It needs the extra.

    return SparseNetwork.from_state_dict(torch.load(path, weights_only=True))


@given(expressions())
def test_both_formats_compute_the_network(expression):
    net, function = expression
    x = np.random.default_rng(0).normal(size=(5, 2))
    np.testing.assert_allclose(run_onnx(bn.to_onnx(net), x), function(x), atol=1e-9)
    np.testing.assert_allclose(bn.to_torch(net)(torch.tensor(x)), function(x), atol=1e-9)


@pytest.mark.parametrize(
    ("build", "operators"),
    [
        (lambda: bn.compact.monomial([2], 1, 1e-6), {"Gemm", "Relu"}),
        (lambda: bn.compact.noise_scale(1e-6), {"Gemm", "Relu"}),
        (lambda: bn.paper.reciprocal(0.2), {"Gemm", "Relu", "Gather", "Mul", "Add"}),
        (lambda: bn.identity(500, 9), {"Relu", "Gather", "Mul", "Add"}),
    ],
)
def test_onnx_is_dense_where_that_fits_100_bytes_a_weight(build, operators):
    net = build()
    model = bn.to_onnx(net)
    x = in_domain(net, 9) if net.about.domain else np.random.default_rng(0).normal(size=(9, 500))
    assert {node.op_type for node in model.graph.node} == operators
    assert model.ByteSize() <= 100 * net.size.S
    np.testing.assert_allclose(run_onnx(model, x), net(x), atol=1e-11)


def test_onnx_sums_empty_short_and_long_rows():
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(300, 900))
    chance = rng.random((300, 900))
    fill_of_row = rng.choice([0, 0.002, 0.3], (300, 1), p=[0.3, 0.68, 0.02])
    A = sparse.csr_array(weights * (chance < fill_of_row))
    x = rng.normal(size=(4, 900))
    model = bn.to_onnx(bn.Network([(A, np.ones(300))]))
    np.testing.assert_allclose(run_onnx(model, x), x @ A.T + 1, atol=1e-12)


def test_an_exported_score_meets_its_bound_in_both_runtimes(tmp_path):
    density = bn.SplineDensity.from_function("jump", N=40)
    net = bn.compact.score(density, 1e-3, 1e-4, 2)
    net.save(tmp_path / "a.npz")
    for name in ("a.onnx", "a.pt"):
        assert command("export", tmp_path / "a.npz", tmp_path / name).exit_code == 0
    assert (tmp_path / "a.onnx").stat().st_size <= 100 * net.size.S
    model = onnx.load(tmp_path / "a.onnx")
    module = load_module(tmp_path / "a.pt")
    for run in (lambda p: run_onnx(model, p), lambda p: module(torch.tensor(p)).numpy()):
        found = bn.score_error(
            lambda x, t, run=run: run(np.insert(x, 1, t, axis=1)), density, [1e-4, 0.5], points=64
        )
        assert found.value.max() <= 1e-3


def test_a_float32_network_meets_its_bound_in_float32_runtimes(tmp_path):
    density = bn.SplineDensity([1, 3], 0)
    net = bn.compact.score(density, 1e-3, 1e-6, 10, dtype="float32")
    assert all((A.data == A.data.astype("f4")).all() and (b == b.astype("f4")).all() for A, b in net.layers())
    net.save(tmp_path / "a.npz")
    for name in ("a.onnx", "a.pt", "b.npz"):
        assert command("export", tmp_path / "a.npz", tmp_path / name).exit_code == 0
    model = onnx.load(tmp_path / "a.onnx")
    assert {node.op_type for node in model.graph.node} == {"Gemm", "Relu"}
    assert model.ByteSize() <= 100 * net.size.S
    assert json.loads(model.doc_string)["quantity"] == "score"
    assert bn.load(tmp_path / "b.npz").dtype == "float32"

    def in_onnxruntime(x, t):
        return run_onnx(model, np.insert(x, 1, t, axis=1).astype(np.float32))

    modules = load_module(tmp_path / "a.pt"), bn.to_torch(net, trainable=True)
    assert [module.precision for module in modules] == [torch.float32] * 2
    for score in (in_onnxruntime, *modules):
        assert bn.score_error(score, density, np.geomspace(1e-6, 10, 6), points=1024).value.max() <= 1e-3


def test_dense_layers_can_be_insisted_on(tmp_path):
    net = bn.identity(200, 3)
    net.save(tmp_path / "a.npz")
    assert command("export", tmp_path / "a.npz", tmp_path / "a.onnx", "--dense").exit_code == 0
    model = onnx.load(tmp_path / "a.onnx")
    x = np.random.default_rng(0).normal(size=(2, 200))
    assert {node.op_type for node in model.graph.node} == {"Gemm", "Relu"}
    np.testing.assert_allclose(run_onnx(model, x), x)
    with pytest.raises(bn.TooCostly, match="leave out dense"):
        bn.to_onnx(bn.identity(10_000, 2), dense=True)
    with pytest.raises(ValueError, match="always sparse"):
        bn.export(net, tmp_path / "a.pt", dense=True)
    with pytest.raises(ValueError, match="cannot round"):
        bn.export(net, tmp_path / "b.npz", "float32")


def test_a_score_s_module_keeps_its_times(tmp_path):
    bn.export(bn.compact.score(bn.SplineDensity([1, 9], 0), 0.1, 1e-4, 0.1), tmp_path / "short.pt")
    module = load_module(tmp_path / "short.pt")
    with pytest.raises(ValueError, match="outside this network's range"):
        module(torch.tensor([[0.0, 0.2]]))
    with pytest.raises(ValueError, match="not yet noise"):
        bn.sample(module, 5, d=1)


def test_the_module_is_sparse_differentiable_and_movable():
    module = copy.deepcopy(bn.to_torch(bn.compact.product(2, 1, 1e-8))).to("cpu")
    x = torch.tensor([[[0.3, -0.7], [0.9, 0.2]]], dtype=torch.float64, requires_grad=True)
    module(x).sum().backward()
    np.testing.assert_allclose(x.grad, x.detach().flip(-1), atol=1e-3)
    assert all(layer.weight.is_sparse and layer.weight.dtype == torch.float64 for layer in module.layers)
    assert {buffer.device.type for buffer in copy.deepcopy(module).to("meta").buffers()} == {"meta"}
    with pytest.raises(ValueError, match="a cast voids"):
        module.float()(x)


def test_a_trained_network_is_imported():
    torch.manual_seed(0)
    body = nn.Sequential(nn.Linear(3, 5, bias=False), nn.Linear(5, 4), nn.Dropout(), nn.ReLU(), nn.ReLU())
    for module in (nn.Sequential(nn.ReLU(), body), nn.Sequential(body, nn.Linear(4, 2))):
        net = bn.from_torch(module.eval())
        x = torch.randn(20, 3, dtype=torch.float64)
        np.testing.assert_allclose(net(x.numpy()), copy.deepcopy(module).double()(x).detach(), atol=1e-12)
    assert net.size[:3] == (2, 4, 26)
    for module, message in (
        (body.train(), "Dropout"),
        (nn.Sequential(nn.Linear(1, 1), nn.Tanh()), "Tanh"),
        (nn.ReLU(), "no Linear"),
    ):
        with pytest.raises(ValueError, match=message):
            bn.from_torch(module)


def test_a_format_with_too_little_precision_is_refused(tmp_path):
    x = np.array([[0.3, 0.5]], np.float32)
    assert abs(run_onnx(bn.to_onnx(bn.compact.product(2, 1, 0.01), "float32"), x) - 0.15) <= 0.01
    cancelling = bn.Network([([[1], [1]], [1e17, 2e17]), ([[-2, 1]], [0])])
    for net, dtype, message in [
        (bn.compact.product(2, 1, 1e-6), "float32", "more precision than float32"),
        (
            bn.compact.score(bn.SplineDensity([1, 1], 0), 1e-3, 1e-3, 1),
            "float32",
            "more precision than float32",
        ),
        (bn.paper.product(3, 1e5, 1e-3), "float64", "more precision than float64"),
        (cancelling, "float64", "more precision than float64"),
        (bn.paper.monomial([400], 10, 0.5), "float64", "float64's range|limit"),
        (bn.paper.diffused_bspline(0, (0,), 1, 1, 0.1, 0.01, 1), "float64", "limit"),
    ]:
        for name in ("a.onnx", "a.pt"):
            with pytest.raises(ValueError, match=message):
                bn.export(net, tmp_path / name, dtype)
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_or_unknown_suffix_exits_with_2(tmp_path, monkeypatch):
    bn.identity(1, 2).save(tmp_path / "a.npz")
    monkeypatch.delitem(sys.modules, "bspline_nets.network.to_onnx", raising=False)
    monkeypatch.setitem(sys.modules, "onnx", None)
    for name, message in (("a.onnx", 'pip install ".[onnx]"'), ("a.h5", "end the name in")):
        result = command("export", tmp_path / "a.npz", tmp_path / name)
        assert result.exit_code == 2
        assert message in result.stderr


def test_a_state_dict_with_an_index_out_of_range_is_refused():
    from bspline_nets.network.to_torch import SparseNetwork

    state = bn.to_torch(bn.identity(1, 2)).state_dict()
    state["layers.0.weight"]._indices()[1, 0] = 10**6
    with pytest.raises(ValueError, match="damaged"):
        SparseNetwork.from_state_dict(state)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda layer: nn.utils.weight_norm(layer),
        lambda layer: nn.utils.spectral_norm(layer),
        lambda layer: nn.utils.parametrizations.weight_norm(layer),
        lambda layer: nn.utils.parametrizations.spectral_norm(layer),
        lambda layer: importlib.import_module("torch.nn.utils.prune").l1_unstructured(layer, "weight", 0.5),
    ],
)
def test_weights_that_a_pass_computes_are_imported_fresh(wrap, training):
    torch.manual_seed(0)
    trained, module = (nn.Sequential(wrap(nn.Linear(3, 8)), nn.ReLU(), nn.Linear(8, 2)) for _ in range(2))
    module.load_state_dict(trained.state_dict())
    net = bn.from_torch(module.train(training))
    x = torch.randn(20, 3)
    np.testing.assert_allclose(net(x.numpy()), module(x).detach(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_a_hook_that_changes_the_result_is_refused_and_rounding_is_not(dtype):
    torch.manual_seed(0)
    blocks = [nn.Sequential(nn.Linear(300, 300), nn.ReLU()) for _ in range(12)]
    module = nn.Sequential(*blocks, nn.Linear(300, 1)).to(getattr(torch, dtype))
    assert bn.from_torch(module).size.L == 13
    module.register_forward_hook(lambda _, __, output: output + 1)
    with pytest.raises(ValueError, match="forward pass differs"):
        bn.from_torch(module)
