"""Threads, worker processes, notebooks, odd arrays, Ctrl-C and a memory cap."""

import multiprocessing
import os
import platform
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import bspline_nets as bn

posix = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")
DENSITY = bn.SplineDensity([1, 3, 2, 1, 2], degree=1)


def main_job(k):
    density = bn.SplineDensity.from_function(f"2 + sin({k}*x)", N=12)
    net = bn.compact.score(density, 0.1, 0.01, 0.1, f"1 + sin({k}*t)/2")
    literal = bn.paper.mean_scale(0.1, f"1 + sin({k}*t)/2")
    proved = bn.certify(bn.compact.monomial([2], 1, 10.0**-k), "x^2", (-1, 1)).upper
    return float(bn.score_error(net, density, 0.05, points=600).value), literal([[0.5]], 96).item(), proved


@pytest.mark.thorough
def test_threads_give_the_serial_numbers():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(main_job, [1, 2, 3] * 2)) == [*map(main_job, [1, 2, 3])] * 2


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_take_and_return_our_objects(method):
    net, x = bn.compact.score(DENSITY, 0.1, 0.01, 0.1), DENSITY.sample(5000, rng=0)
    expected = net.score(x, 0.05)  # on several threads, before any fork
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        np.testing.assert_array_equal(pool.submit(net.score, x, 0.05).result(), expected)
        assert pool.submit(bn.compact.score, DENSITY, 0.1, 0.01, 0.1).result().size == net.size
        assert pool.submit(bn.fit, x).result().pdf([0.2]) == bn.fit(x).pdf([0.2])
        with pytest.raises(bn.TooCostly):
            pool.submit(bn.sample, DENSITY, 10**12).result()


def test_a_notebook_shows_tables_and_keeps_text_as_text():
    net, rows = bn.compact.score(DENSITY, 0.1, 0.01, 0.1), bn.verify.run("F.4")
    shown = [
        (net, str(net.size.S)),
        (rows, "2 pass"),
        (rows[0], "1 pass"),
        (bn.verify.count("F.6", values=[1e-3], d=2, C=1), "778"),
        (bn.verify.ScoreReport.measure(net, DENSITY, 16), "network error"),
        (bn.fit(DENSITY.sample(50, rng=0), names=["<script>[bold]"]), "&lt;script&gt;[bold]"),
    ]
    for subject, text in shown:
        bundle, _ = DisplayFormatter().format(subject)
        assert text in bundle["text/html"] and "\x1b" not in bundle["text/plain"]


@pytest.mark.thorough
def test_any_layout_dtype_or_empty_batch_works_everywhere():
    plane, x = bn.SplineDensity(np.arange(1, 10).reshape(3, 3), 1), np.array([[0, 0], [0, 1], [-1, 0]])
    model, net = bn.fit(plane.sample(200, rng=0)), bn.compact.score(plane, 0.3, 0.05, 0.1)
    calls = [
        plane.pdf,
        model.logpdf,
        lambda x: bn.log_likelihood(plane, x, 0.1, 1, tolerance=np.inf),
        bn.reexpand(plane, 0.1, 1, 1, 2),
    ]
    scores = plane, model, net, bn.GaussianMixture([1], [[0, 1]])
    calls += [
        lambda x, score=score: score.score(x, np.full(2 * len(x), 0.0625, "f4")[::2]) for score in scores
    ]
    frozen, unaligned = (
        x.astype(float),
        np.frombuffer(b"\0" + x.astype(float).tobytes(), offset=1).reshape(3, 2),
    )
    frozen.flags.writeable = False
    variants = (
        np.asfortranarray(x, "f2"),
        x.astype(">f8"),
        x.astype(np.longdouble),
        x[:, [0, 0, 1]][:, ::2],
        frozen,
        unaligned,
    )
    for call in calls:
        for variant in (*variants, x.astype(object), x.tolist()):
            np.testing.assert_array_equal(call(variant), call(x.astype(float)))
        assert call(np.empty((0, 2))).shape == (0, *call(x).shape[1:])
        for wrong in (x * 1j, x.astype(str), np.ma.masked_less(x, 0)):
            with pytest.raises(ValueError, match=r"real numbers|masked"):
                call(wrong)
    assert bn.sample(net, 0).shape == model.sample(0).shape == (0, 2)


def start(*arguments, **options):
    command = [sys.executable, "-m", "bspline_nets", *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


@posix
def test_an_interrupt_that_lands_in_a_callback_is_not_lost():
    program = """
import ctypes, signal, time
from bspline_nets import cli

def command(prog_name):
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGTERM))()
    for _ in range(600):
        time.sleep(0.1)

cli.app = command
cli.main()
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 128 + signal.SIGTERM


@pytest.mark.thorough
@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_the_old_file_and_no_other(tmp_path, stop):
    (tmp_path / "net.npz").write_text("old")
    child = start("score", "banana", "--points", "1000000", "--out", "net.npz", cwd=tmp_path)
    while len(os.listdir(tmp_path)) < 2 and child.poll() is None:
        time.sleep(0.05)
    time.sleep(1)
    child.send_signal(stop)
    assert "Traceback" not in child.communicate(timeout=120)[1] and child.returncode == 128 + stop
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.thorough
@posix
def test_huge_requests_are_refused_under_a_memory_cap(tmp_path):
    script = Path(__file__).parents[1] / "verification" / "refusals.py"
    result = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0 and "refused" in result.stdout, result.stdout + result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has processors without FMA")
@pytest.mark.slow
def test_a_processor_without_fma_loses_no_digit(tmp_path):
    script = """if True:
        from fractions import Fraction
        import numpy as np
        import bspline_nets as bn
        for a, x in np.random.default_rng(0).uniform(0.1, 1e3, (50, 2)):
            rounding = bn.Network([([[a]], [-a * x])])([[x]], "double-double")
            assert rounding.item() == Fraction(a) * Fraction(x) - Fraction(a * x)
    """
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)
