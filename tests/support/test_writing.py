"""Whatever goes wrong during a write, the old file stays whole and the command says so."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import bspline_nets as bn

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses ulimit, pipes and /dev/full")

MODEL = Path(__file__).parents[1] / "saved/model-v1.npz"
NETWORK = Path(__file__).parents[1] / "saved/score-v1.npz"


def in_shell(script, folder):
    """Run a script in which `nets` is the command."""
    return subprocess.run(
        ["bash", "-c", f'nets() {{ "$0" -u -m bspline_nets "$@"; }}; {script}', sys.executable],
        cwd=folder,
        capture_output=True,
        text=True,
    )


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (f"sample '{MODEL}' -n 200 --out", "old.npy"),
        (f"sample '{MODEL}' -n 200 --out", "old.csv"),
        (f"export '{NETWORK}'", "old.npz"),
    ],
)
def test_a_full_disk_leaves_the_old_file(tmp_path, arguments, name):
    assert in_shell(f"nets {arguments} {name}", tmp_path).returncode == 0
    before = (tmp_path / name).read_bytes()
    result = in_shell(f"ulimit -f 1; nets {arguments} {name}", tmp_path)
    assert result.returncode == 2
    assert result.stderr.startswith(f"Error: cannot write {name}: File too large")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.thorough
@pytest.mark.parametrize(
    "script", [f"nets sample '{MODEL}' > /dev/full", f"ulimit -f 1; nets sample '{MODEL}' > cut.csv"]
)
def test_lost_output_gives_one_line(tmp_path, script):
    result = in_shell(script, tmp_path)
    assert result.returncode == 2
    assert result.stderr.startswith("Error: cannot write the output")
    assert result.stderr.count("\n") == 1


@pytest.mark.thorough
def test_a_reader_that_stops_early_gets_no_message(tmp_path):
    assert in_shell(f"nets sample '{MODEL}' -n 100000 | head -1", tmp_path).stderr == ""


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    private = tmp_path / "private.npz"
    link = tmp_path / "link.npz"
    private.touch(0o600)
    link.symlink_to(private)
    bn.identity(1, 2).save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    assert bn.load(private).size.L == 2


def test_a_pipe_is_written_to(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        bn.identity(1, 2).save(pipe)
    (tmp_path / "copy.npz").write_bytes(received.result())
    assert pipe.is_fifo()
    assert bn.load(tmp_path / "copy.npz").size.L == 2
