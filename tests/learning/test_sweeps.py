"""Sweeps give the same rows on any executor, and resume from their files."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from dask.distributed import Client, LocalCluster

import bspline_nets as bn


@pytest.mark.slow
def test_a_dask_cluster_gives_the_serial_numbers(tmp_path):
    grid = {"density": "bimodal", "n": [200, 2000], "N": [None, 16], "seed": range(2)}
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        rows = bn.sweep(bn.fit_errors, grid, tmp_path / "rows.jsonl", client.get_executor())
    assert len({row["tv"] for row in rows}) == 8
    assert rows == bn.sweep(bn.fit_errors, grid)


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(1)])
@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
def test_an_interrupted_sweep_resumes(tmp_path, executor, failure):
    path = tmp_path / "rows.jsonl"
    ran = []
    broken = True

    def square(n):
        if broken and n >= 3:
            raise failure
        ran.append(n)
        return {"square": np.float64(n) ** 2}

    with pytest.raises(failure):
        bn.sweep(square, {"n": np.arange(5)}, path, executor)
    with path.open("a") as file:
        file.write('{"case": {"n": 3}, "result": {"squ' + " " * 99)
    broken = False
    for _ in range(2):
        rows = bn.sweep(square, {"n": range(5)}, path, executor)
        assert [row["square"] for row in rows] == [0, 1, 4, 9, 16]
    assert ran == [0, 1, 2, 3, 4]


def test_other_files_and_functions_are_refused(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes")
    with pytest.raises(ValueError, match="not a saved sweep"):
        bn.sweep(dict, {"n": [1]}, path)
    assert path.read_text() == "my notes"
    bn.sweep(dict, {"n": [1]}, tmp_path / "rows.jsonl")
    with pytest.raises(ValueError, match="results of dict"):
        bn.sweep(bn.fit_errors, {"n": [1]}, tmp_path / "rows.jsonl")
    with pytest.raises(ValueError, match="use def"):
        bn.sweep(lambda n: {}, {"n": [1]}, tmp_path / "rows.jsonl")


def test_progress_shows_in_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    bn.sweep(dict, {"n": range(3)})
    printed = capsys.readouterr()
    assert "100%" in printed.err
    assert not printed.out


def test_an_edited_function_runs_again_and_nothing_is_lost(tmp_path):
    def rows(source):
        names = {"__name__": "study", "calls": calls}
        exec(source, names)
        return [row["y"] for row in bn.sweep(names["study"], {"x": [1, 2]}, tmp_path / "rows.jsonl")]

    calls = []
    first = (
        "K = 2\ndef helper(x): return K * x\ndef study(x):\n    calls.append(x)\n    return {'y': helper(x)}"
    )
    assert rows(first) == [2, 4]
    assert rows(first.replace("K = 2", "K = 3")) == [3, 6]
    assert rows(first.replace("K * x", "K + x")) == [3, 4]
    assert rows("# A comment.\n" + first) == [2, 4]
    assert len(calls) == 6
