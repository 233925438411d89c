"""Saved networks: what is kept, which kind is chosen, and how damaged files are refused."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracles import expressions, in_domain

import bspline_nets as bn
from bspline_nets.network import files

FIXTURES = Path(__file__).parents[1] / "saved"


@given(expressions(), st.sampled_from([None, "graph"]))
def test_loading_restores_size_and_outputs(tmp_path_factory, expression, kind):
    net = expression[0]
    path = tmp_path_factory.mktemp("saved") / "net.npz"
    x = np.array([[0.3, -2], [5, 1]])
    net.save(path, kind)
    loaded = bn.load(path)
    assert files.kind_of(path) == (kind or "layers")
    assert loaded.size == net.size
    np.testing.assert_allclose(loaded(x), net(x), atol=1e-9)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("build", "kind"),
    [
        (lambda: bn.paper.reciprocal(0.1), "layers"),
        (lambda: bn.paper.noise_scale(0.01), "layers"),
        (lambda: bn.paper.product(3, 1e5, 1e-3), "graph"),  # small, but float64 loses it
        (lambda: bn.paper.monomial([400], 10, 0.5), "graph"),
        (lambda: bn.paper.diffused_bspline(1, (0,), 1, 1, 0.1, 0.01, 1), "graph"),
        (lambda: bn.compose(bn.paper.switch(0, 3), bn.paper.clip(0, 1)), "graph"),  # 1/3 is no float64
    ],
)
def test_plain_layers_are_saved_only_where_they_will_do(tmp_path, build, kind):
    net = build()
    path = tmp_path / "net.npz"
    net.save(path)
    loaded = bn.load(path)
    assert (files.kind_of(path), loaded.size, loaded.about) == (kind, net.size, net.about)
    x = in_domain(net, 5) if net.about.domain else [[0.5]]
    np.testing.assert_allclose(loaded(x), net(x), atol=1e-11)
    if kind == "graph":
        np.testing.assert_array_equal(loaded(x), net(x))
        with pytest.raises(ValueError, match="graph"):
            net.save(path, "layers")


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    path = tmp_path / "exactly this name"
    bn.identity(1, 2).save(path)

    def interrupted(file, **_):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez_compressed", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bn.identity(1, 3).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert bn.load(path).size.L == 2


def test_an_unwritable_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"cannot write .*missing"):
        bn.identity(1, 2).save(tmp_path / "missing" / "net.npz")
    with pytest.raises(IsADirectoryError):
        bn.identity(1, 2).save(tmp_path)


def edited(tmp_path, kind, format_version=1, **changes):
    """Copy a saved product, passing each named entry through its function, and return the copy's path."""
    with np.load(FIXTURES / f"product-{kind}-v{format_version}.npz") as saved:
        arrays = dict(saved)
    for name, change in changes.items():
        arrays[name] = change(arrays[name])
    np.savez(tmp_path / "edited.npz", **arrays)
    return tmp_path / "edited.npz"


def text(value):
    """Make a change for `edited` that replaces an entry by this value in JSON."""
    return lambda _: np.frombuffer(json.dumps(value).encode(), np.uint8)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("layers", {"indices": lambda a: a + 30}),
        ("layers", {"indices": lambda a: a - 1}),
        ("layers", {"indices": lambda a: a + 0.5}),
        ("layers", {"indptr": lambda a: a[::-1]}),
        (
            "layers",
            {
                "indptr": lambda a: np.append(a[:-1] * 10**6, 0),
                "data": lambda a: a[:0],
                "indices": lambda a: a[:0],
            },
        ),
        ("layers", {"shapes": lambda a: a * 10**12}),
        ("layers", {"shapes": lambda a: a + np.array([0, 1])}),
        ("layers", {"data": lambda a: a * np.nan}),
        ("layers", {"data": lambda a: a.astype(object)}),
        ("layers", {"bias": lambda a: a[1:]}),
        ("layers", {"about": text({"tolerance": -1})}),
        ("layers", {"format": lambda a: "something else"}),
        ("graph", {"exact_data": text([])}),
        ("graph", {"nodes": text([{"serial": [0, 0]}])}),
        ("graph", {"nodes": text([{"leaf": [[0, 2, 0]]}])}),
        ("graph", {"nodes": text([{"leaf": [[0, 1, 0]]}, {"parallel": [0], "wiring": [[5]], "inputs": 2}])}),
    ],
)
def test_inconsistent_files_are_refused(tmp_path, kind, changes):
    with pytest.raises(ValueError, match="damaged"):
        bn.load(edited(tmp_path, kind, **changes))


@pytest.mark.parametrize(
    "node",
    [
        {"block": [0], "name": "a/b", "facts": {}},
        {"block": [0], "name": "f", "facts": [1]},
        {"block": [0], "name": "Mult", "facts": {"m": "__import__('os').getpid()"}},
        {"block": [0], "name": "f", "facts": {"lemma": 3}},
        {"block": [0, 0], "name": "f", "facts": {}},
        {"labelled": [0], "neurons": [["only one"]]},
        {"labelled": [0], "neurons": [["a", "\x1b[2J"]]},
        {"labelled": [0], "neurons": [[1, 2]]},
    ],
)
def test_inconsistent_names_are_refused(tmp_path, node):
    with pytest.raises(ValueError, match="damaged"):
        bn.load(edited(tmp_path, "graph", 2, nodes=text([{"leaf": [[0, 1, 0]]}, node]), about=text({})))


def test_edited_plain_layers_overrule_the_graph_beside_them(tmp_path):
    net = bn.load(edited(tmp_path, "layers", 2, data=lambda a: np.append(a[:-2], 2 * a[-2:])))
    assert net([[1.5, -3]])[0, 0] == pytest.approx(-9) and not net.blocks


@pytest.mark.thorough
@pytest.mark.parametrize("kind", ["layers", "graph"])
@pytest.mark.parametrize(
    "build",
    [
        lambda: bn.paper.mean_scale(0.1),
        lambda: bn.compact.reciprocal(0.01),
        lambda: bn.add(bn.compact.clip(0, 1).named("mine"), bn.paper.clip(0, 1)),
    ],
)
def test_names_survive_saving(tmp_path, build, kind):
    net = build()
    net.save(tmp_path / "net.npz", kind)
    loaded = bn.load(tmp_path / "net.npz")
    assert list(loaded.blocks) == list(net.blocks)
    assert all(loaded.labels(i) == net.labels(i) for i in range(net.size.L))
    if net.about.name.startswith("paper"):
        assert loaded.size_formula == net.size_formula


def test_a_newer_version_asks_for_an_upgrade(tmp_path):
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        bn.load(edited(tmp_path, "layers", version=lambda _: 99))


@settings(max_examples=150)
@given(
    st.sampled_from(["layers", "graph"]),
    st.floats(0, 1, exclude_max=True),
    st.integers(0, 255),
    st.integers(1, 2),
)
def test_a_damaged_byte_is_refused_or_harmless(tmp_path_factory, kind, where, flip, version):
    original = FIXTURES / f"product-{kind}-v{version}.npz"
    content = bytearray(original.read_bytes())
    path = tmp_path_factory.mktemp("damaged") / "net.npz"
    at = int(where * len(content))
    content[at] ^= flip
    path.write_bytes(content if flip else content[:at])  # With no bit to flip, the file is cut short.
    try:
        damaged = bn.load(path)
        intact = bn.load(original)
        assert (damaged.size, damaged([[0.3, 2]])) == (intact.size, intact([[0.3, 2]]))
    except ValueError as error:
        assert str(path) in str(error)


def test_the_score_across_a_subspace_loads_as_a_score_network(tmp_path):
    net = bn.verify.build("E.3", eps=0.3, t_min=0.2)
    net.save(tmp_path / "across.npz")
    x = [[0.1, 0.2, 0.3]]
    np.testing.assert_allclose(bn.load(tmp_path / "across.npz").score(x, 0.5), net.score(x, 0.5), atol=0.01)


def test_the_ends_of_a_time_range_may_be_rounded_to_float32():
    net = bn.compact.score(bn.SplineDensity([1, 1], 0), 0.1, t_min=1e-4, t_max=0.1)
    for t in (1e-4, 0.1):
        assert net.score([[0.99]], np.float32(t)) == net.score([[0.99]], t)
    with pytest.raises(ValueError, match="outside"):
        net.score([[0.99]], 0.9999e-4)
