"""The process that compiles ahead starts only when kernels are missing, and never outlives the command."""

import os
import subprocess
import sys

import numba
import pytest

from bspline_nets.cli import compiling_ahead
from bspline_nets.support import compilation


@pytest.fixture
def started(monkeypatch):
    processes = []

    class Recorded(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            processes.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    return processes


def test_it_is_stopped_when_the_command_fails(started, monkeypatch):
    monkeypatch.setattr(compilation, "awaits_caching", lambda _: True)
    with pytest.raises(ValueError), compiling_ahead.compiling_ahead():
        raise ValueError
    (helper,) = started
    assert helper.returncode is not None


def test_it_does_not_start_once_its_work_is_done(started):
    compiling_ahead.use_later_kernels()
    with compiling_ahead.compiling_ahead():
        assert not started


@pytest.mark.slow
def test_it_fills_an_empty_cache(tmp_path):
    command = [sys.executable, "-m", compiling_ahead.__name__]
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True)
    kept = {path.name.split("-")[0] for path in tmp_path.rglob("*.nbi")}
    assert {"tape.instruction_starts", "floats._run_float64", "block_kernel.add_block"} <= kept
