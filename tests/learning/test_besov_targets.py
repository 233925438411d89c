"""Besov targets have names, and they and plain callables serve as the truth of a fit, also in saved sweeps."""

import json
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from commands import command
from hypothesis import given, strategies as st

import bspline_nets as bn
from bspline_nets.learning import errors
from bspline_nets.learning.fingerprint import fingerprint
from bspline_nets.splines.targets import Target


@given(st.floats(1e-9, 1e20), st.integers(1, 6), st.integers(0, 2**80))
def test_a_name_and_a_pickle_give_the_same_target(s, d, seed):
    target = bn.besov_target(s, d, seed)
    assert Target.of(target.name).function == target
    assert pickle.loads(pickle.dumps(target)) == target


def test_a_name_keeps_its_meaning():
    target = bn.besov_target(np.float64(1.5), np.int64(2), seed=3)
    assert target.name == "besov(s=1.5, d=2, seed=3)"
    assert target([[0.3, -0.7]]) == pytest.approx(1.0872316084842457, abs=1e-12)
    for text in ("besov(1.5, 2, 3)", " Besov (seed=3,s=1.5)", "besov_target(1.5, seed=3)"):
        assert Target.of(text, d=2).function == target


@pytest.mark.parametrize(
    "text",
    [
        "besov",
        "besov()",
        "besov(d=2)",
        "besov(1, s=2)",
        "besov(1, 1, 1, 1)",
        "besov(1, p=2)",
        "besov(1) + x",
        "besov(pi)",
    ],
)
def test_a_wrong_name_is_refused_with_a_right_one(text):
    with pytest.raises(ValueError, match=r"write besov\(1.5\)"):
        Target.of(text)


@pytest.mark.parametrize(
    ("density", "d", "message"),
    [
        ("besov(-1)", None, "s must lie"),
        ("besov(1, seed=0.5)", None, "seed must be an integer"),
        ("besov(1, d=2)", 1, "make the two agree"),
        (bn.SplineDensity([1, 1], degree=0), 2, "make the two agree"),
        (bn.besov_target(1, 4), None, "at most 3 dimensions"),
        (np.cos, None, "together with its dimension d"),
    ],
)
def test_fit_errors_refuses(density, d, message):
    with pytest.raises(ValueError, match=message):
        bn.fit_errors(density, 100, d=d)


@pytest.mark.thorough
def test_the_score_command_takes_the_name():
    result = command("score", "besov(2)", "--N", 16, "--eps", 0.1, "--t-min", 0.1, "--points", 64, "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout)[0]["density"] == "besov(s=2.0, d=1, seed=0)"


@pytest.mark.thorough
def test_a_rough_truth_keeps_the_detail_that_no_fit_reaches():
    target = bn.besov_target(0.1)
    x = np.random.default_rng(0).uniform(-1, 1, (100_000, 1))
    # 100,000 draws cannot teach four coefficients much more than the uniform density.
    from_uniform = np.abs(target(x) / target(x).mean() - 1).mean() / 2
    assert 0.85 * from_uniform < bn.fit_errors(target, 100_000, N=4)["tv"] < 1.01 * from_uniform


@pytest.mark.thorough
def test_a_callable_s_spline_is_refined_until_it_shows_the_fit_s_error(monkeypatch):
    def ripples(x):
        return 1 + 0.5 * np.sin(1000 * x[:, 0])

    # A fit to so few draws is flat, and 256 terms would be flat too.
    assert bn.fit_errors(ripples, 3000, N=4, d=1)["tv"] == pytest.approx(0.5 / np.pi, rel=0.06)
    monkeypatch.setattr(errors, "MOST_CHOSEN", 256)
    with pytest.raises(bn.TooCostly, match="too coarse"):
        bn.fit_errors(ripples, 3000, N=4, d=1)


@pytest.mark.slow
def test_a_sweep_of_targets_resumes_from_workers_in_a_fresh_interpreter(tmp_path):
    path = tmp_path / "rows.jsonl"
    grid = {"density": [bn.besov_target(1.5), bn.besov_target(1, 2, seed=4)], "n": 200}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        rows = bn.sweep(bn.fit_errors, grid, path, pool)
    saved = path.read_text()
    assert [row["density"] for row in rows] == grid["density"]
    assert '"density": "besov(s=1.0, d=2, seed=4)"' in saved

    program = f"""
import sys, bspline_nets as bn
grid = {{"density": [bn.besov_target(1.5), bn.besov_target(1.0, 2, 4)], "n": 200}}
assert [row["tv"] for row in bn.sweep(bn.fit_errors, grid, sys.argv[1])] == {[row["tv"] for row in rows]}
"""
    subprocess.run(
        [sys.executable, "-c", program, path], check=True, env=os.environ | {"PYTHONHASHSEED": "1"}
    )
    assert path.read_text() == saved


def test_a_plain_callable_cannot_be_saved(tmp_path):
    with pytest.raises(ValueError, match="give a formula or a target's name"):
        bn.sweep(bn.fit_errors, {"density": np.cos, "n": 100, "d": 1}, tmp_path / "rows.jsonl")


def test_a_function_that_reads_another_target_counts_as_edited():
    def study(s):
        target = bn.besov_target(s)
        return lambda n: bn.fit_errors(target, n)

    assert fingerprint(study(1)) == fingerprint(study(1.0)) != fingerprint(study(2))
