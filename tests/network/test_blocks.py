"""Looking inside a network: its blocks, its neurons' labels and its exact layers."""

import json
import math
import re
from fractions import Fraction

import numpy as np
import pytest
import sympy
from commands import command
from hypothesis import given
from oracles import expressions

import bspline_nets as bn


@pytest.fixture(scope="module")
def integral():
    return bn.paper.diffused_power(k=1, j=0, lo=0, hi=2, l=1, C=1, eps=0.01, t_min=0.1, t_max=1)


def test_each_block_computes_what_the_proof_calls_by_its_name(integral):
    x, sigma, m = 0.3, 0.6, 0.8
    upper, lower, offset = x - m, x, -2 * x
    term = "phi_dif_1/f_7[1]"  # l' = 0 and s = 1, so the power is 3
    assert integral.blocks[term].about.parameters == {"lemma": "B.2", "l_prime": 0, "s": 1}
    f_3 = (upper / sigma) ** 3 - (lower / sigma) ** 3
    expected = {
        "f_1": ([upper, sigma], (upper / sigma) ** 3),
        "f_2": ([lower, sigma], (lower / sigma) ** 3),
        "f_3": ([upper, lower, sigma], f_3),
        "f_4": ([offset], offset),
        "f_5": ([sigma], 1),
        "f_6": ([m], m**-2),
        "f_1/phi_rec": ([sigma], 1 / sigma),
    }
    for name, (inputs, value) in expected.items():
        assert integral.blocks[f"{term}/{name}"]([inputs]).item() == pytest.approx(value, abs=1e-4), name
    f_7 = integral.blocks[term]([[upper, lower, offset, sigma, m]]).item()
    assert f_7 == pytest.approx(f_3 * offset / m**2, abs=1e-4)


def test_every_listed_path_leads_to_a_distinct_block_of_that_name(integral):
    blocks = dict(integral.blocks)
    assert len(blocks) == len(integral.blocks) == len({id(block.graph) for block in blocks.values()})
    assert all(block.about.name == path for path, block in blocks.items())
    assert {f"f_{i}" for i in range(1, 8)} <= {block.graph.name for block in blocks.values()}


def test_a_network_of_any_size_is_opened_at_once():
    wide = bn.paper.product(2, 1, 0.1)
    for _ in range(50):
        wide = bn.parallel(wide, wide, wide)
    assert list(wide.blocks) == ["phi_mult[0]", "phi_mult[0]/phi_clip[0]", "phi_mult[0]/Mult"]
    assert wide.blocks[f"phi_mult[{3**50 - 1}]/Mult"].size.W == 24
    with pytest.raises(KeyError, match=f"is number {3**50 - 1}"):
        wide.blocks[f"phi_mult[{3**50}]"]
    for look in (wide.labels, wide.exact_layer):
        with pytest.raises(bn.TooCostly, match="blocks"):
            look(0)


@pytest.mark.parametrize("path", ["", "f_8", "f_3/f_7", "f_7[-1]", "f_7[", "f_7//f_3", 7, None])
def test_a_path_that_leads_nowhere_is_no_key(integral, path):
    assert path not in integral.blocks
    with pytest.raises(KeyError, match=r"choose from|is text"):
        integral.blocks[path]


@pytest.mark.parametrize("name", ["", "a/b", "f[0]", "two words", 3])
def test_a_name_that_cannot_stand_in_a_path_is_refused(name):
    with pytest.raises(ValueError, match="one word"):
        bn.identity(1, 1).named(name)


@given(expressions())
def test_a_name_changes_no_weight_and_every_row_has_its_own_label(expression):
    plain = bn.add(expression[0], expression[0])
    named = bn.add(expression[0].named("f"), expression[0]).named("g")
    assert named.size == plain.size
    for i, ((A, b), (plain_A, plain_b)) in enumerate(zip(named.layers(), plain.layers(), strict=True)):
        assert (plain_A != A).nnz == 0 and (b == plain_b).all()
        assert len(set(named.labels(i))) == len(named.labels(i)) == len(b)


def test_a_label_says_what_its_neuron_holds():
    eps, x = 0.25, 0.7
    net = bn.paper.reciprocal(eps)
    values = np.array([x])
    checked = 0
    for i, (A, b) in enumerate(net.layers()):
        before_relu = A @ values + b
        values = np.maximum(before_relu, 0)
        for label, value in zip(net.labels(i), before_relu, strict=True):
            path, role = label.split(": ")
            assert net.blocks[path].about.name == path
            monomial = re.fullmatch(r"phi_rec/piece\[(\d+)\]/polynomial/phi_mult\[(\d+)\]", path)
            if monomial and role.startswith("output") and "carried" not in role:
                u = 1 - np.clip(x / (eps * 1.5 ** int(monomial[1])), 1, 1.5)
                sign = -1 if "(-)" in role else 1
                assert value == pytest.approx(sign * u ** (int(monomial[2]) + 1), abs=2e-3)
                checked += value != 0
    assert checked > 10


def test_exact_layers_are_the_layers_before_their_rounding():
    net = bn.paper.reciprocal(0.25).blocks["piece"]
    for i, (A, b) in enumerate(net.layers()):
        exact_A, exact_b = net.exact_layer(i)
        assert {(r, c): float(weight) for r, c, weight in exact_A.row_list()} == dict(A.todok())
        assert list(map(float, exact_b)) == b.tolist()
    assert bn.paper.reciprocal(0.25).exact_layer(0)[0][2, 0] == sympy.Rational(16, 9)
    with pytest.raises(ValueError, match="counted from 0"):
        net.exact_layer(net.size.L)


def test_show_prints_the_tree_of_a_file_as_of_its_lemma(tmp_path):
    command("build", "F.7", "--eps", 0.1, "--out", tmp_path / "net.npz")
    (saved,) = json.loads(command("show", tmp_path / "net.npz", "--json").stdout)
    (built,) = json.loads(command("show", "F.7", "--eps", 0.1, "--json").stdout)
    assert saved["kind"] == "layers" and saved["blocks"] == built["blocks"]
    copies = {row["path"]: row["copies"] for row in saved["blocks"]}
    assert copies["phi_rec/piece"] == math.ceil(math.log(100, 1.5))
    assert re.search(r"\. piece +F\.7 +12 +37 +410 ", command("show", tmp_path / "net.npz").stdout)


def test_show_prints_a_layer_in_exact_fractions():
    arguments = ["show", "F.5", "--lo", 1, "--hi", 4, "--block", "falling", "--layer", 2]
    assert re.search(r"v0 +1/3 +\.", command(*arguments).stdout)
    assert r"\frac{1}{3}" in command(*arguments, "--format", "latex").stdout
    (record,) = json.loads(command(*arguments, "--json").stdout)
    assert (record["A"], record["columns"]) == ([[0, 0, "1/3"]], ["hi - clip(t)"])
    assert "v1 = relu(u0 - u1 - 1/8)" in command("show", "F.6", "--block", "Mult", "--layer", 2).stdout


def test_show_prints_a_weight_of_more_digits_than_python_will():
    arguments = ["show", "monomial", "--powers", 100, "--C", 1e50, "--eps", 0.5]
    last = json.loads(command(*arguments, "--json").stdout)[0]["L"] - 1
    (record,) = json.loads(command(*arguments, "--layer", last, "--json").stdout)
    assert record["A"][0][2].startswith(str(Fraction(1e50) ** 100 // 10**4900))


@pytest.mark.thorough
def test_show_gives_the_number_of_switch_times_and_not_the_list(tmp_path):
    steps = bn.SplineDensity([1, 2] * 128, 0)
    bn.compact.score(steps, 0.1, 1e-7, 5, method="folded").save(tmp_path / "score.npz")
    shown = command("show", tmp_path / "score.npz").stdout
    assert re.search(r"switches=\(\d+\s+numbers\)", shown) and "short times" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.npz"], "No such file"),
        (["F.99"], "unknown lemma"),
        (["F.7", "--block", "f_9"], "choose from phi_rec"),
        (["F.7", "--layer", 5], "--block"),
        (["F.7", "--layer", -1], "counted from 0"),
        (["F.7", "--eps", 0.1, "--layer", 4, "--format", "latex"], "to typeset"),
        (["F.7", "--format", "csv"], "table or latex"),
        (["a.npz", "--eps", 0.1], "leave out eps"),
    ],
)
def test_show_refuses_bad_input(arguments, message):
    result = command("show", *arguments)
    assert result.exit_code == 2 and message in result.stderr
