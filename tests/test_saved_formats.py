"""Every version of every saved format still opens, and gives the values that it gave when it was written.

A file in saved/ is never written again. When a format's version rises, save a new file for each of its names in
`FIXTURES`, and add to saved/recorded.json what the code of that day computes from it.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import bspline_nets as bn
from bspline_nets.learning import journal, model_files
from bspline_nets.network import files

SAVED = Path(__file__).parent / "saved"
RECORDED = json.loads((SAVED / "recorded.json").read_text())
# Each version of a module's format has a file under each of these names.
FIXTURES = {
    "product-layers-v{}.npz": files,
    "product-graph-v{}.npz": files,
    "score-v{}.npz": files,
    "model-v{}.npz": model_files,
    "sweep-v{}.jsonl": journal,
}


def named(*starts):
    return [name for name in RECORDED if name.startswith(starts)]


def header(path):
    if path.suffix == ".jsonl":
        return json.loads(path.read_text().splitlines()[0])
    with np.load(path) as arrays:
        return {"format": str(arrays["format"]), "version": int(arrays["version"])}


def opened_and_saved_again(name, folder):
    loaded = bn.load(SAVED / name)
    loaded.save(folder / name)
    return loaded, bn.load(folder / name)


@pytest.mark.parametrize(("pattern", "module"), FIXTURES.items())
def test_every_version_has_a_file(pattern, module):
    for version in range(1, module.VERSION + 1):
        path = SAVED / pattern.format(version)
        assert path.exists(), f"version {version} of {module.FORMAT} needs the file {path}"
        assert (header(path)["format"], header(path)["version"]) == (module.FORMAT, version)


def test_every_file_has_recorded_values():
    assert {path.name for path in SAVED.iterdir()} == {*RECORDED, "recorded.json"}


@pytest.mark.parametrize("pattern", [pattern for pattern in FIXTURES if pattern.endswith(".npz")])
def test_the_entries_do_not_change_within_a_version(pattern, tmp_path):
    newest = SAVED / pattern.format(FIXTURES[pattern].VERSION)
    options = {"kind": "graph"} if "graph" in pattern else {}
    bn.load(newest).save(tmp_path / "again.npz", **options)
    with np.load(newest) as kept, np.load(tmp_path / "again.npz") as written:
        assert set(written) == set(kept)


@pytest.mark.parametrize("name", named("product", "score"))
def test_a_network(name, tmp_path):
    recorded = RECORDED[name]
    for net in opened_and_saved_again(name, tmp_path):
        assert list(net.size) == recorded["size"]
        assert json.loads(json.dumps(net.about._asdict())) == recorded["about"]
        assert list(net.blocks) == recorded["blocks"]
        np.testing.assert_allclose(net(recorded["points"]).ravel(), recorded["outputs"], atol=1e-7)
        if "neurons" in recorded:  # These are the first names in the last hidden layer. Version 1 has none.
            assert list(net.labels(net.size.L - 2))[:3] == recorded["neurons"]


@pytest.mark.parametrize(
    ("version", "coefficients", "schedule", "meaning"),
    [
        (1, [1, 1], bn.Schedule("1 + t", 1), ("score", "float64", "folded")),
        (2, [1, 3], bn.Schedule("1 + t", 1), ("score", "float64", "folded")),
        (3, [1, 3], bn.Schedule("ddpm"), ("noise", "float32", "separated")),
    ],
)
def test_a_score_network_keeps_its_meaning_and_its_bound(version, coefficients, schedule, meaning):
    net = bn.load(SAVED / f"score-v{version}.npz")
    assert (net.schedule, net.t_min, net.t_max) == (schedule, 0.01, 0.02)
    assert (net.quantity, net.dtype, net.method) == meaning
    assert bn.score_error(net, bn.SplineDensity(coefficients, 0), 0.015, points=256).value <= 0.1


@pytest.mark.parametrize("name", named("model"))
def test_a_model(name, tmp_path):
    recorded = RECORDED[name]
    points = recorded["points"]
    for model in opened_and_saved_again(name, tmp_path):
        assert model.report == recorded["report"]
        np.testing.assert_allclose(model.support, recorded["support"], rtol=1e-14)
        assert model.logpdf(-np.ones((1, model.d))) == -np.inf  # Each model lies on positive values.
        for t, logpdf, score in zip(recorded["times"], recorded["logpdf"], recorded["score"], strict=True):
            np.testing.assert_allclose(model.logpdf(points, t), logpdf, rtol=1e-10)
            np.testing.assert_allclose(model.score(points, t).ravel(), score, rtol=1e-8)


@pytest.mark.parametrize("name", named("sweep"))
def test_a_sweep(name, tmp_path):
    path = Path(shutil.copy(SAVED / name, tmp_path))
    assert bn.sweep(bn.fit_errors, RECORDED[name]["grid"], path) == RECORDED[name]["rows"]
    assert path.read_bytes() == (SAVED / name).read_bytes()  # No case ran again.
