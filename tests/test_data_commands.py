import json

import numpy as np
import pytest
from typer.testing import CliRunner

import bspline_nets as bn
from bspline_nets.cli import app

DATA = np.random.default_rng(0).normal([40, -200], [5, 30], (60, 2)).round(3)
ROWS = "".join(f"{a},{b}\n" for a, b in DATA)
CLEAN = "length,mass\n" + ROWS


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, [*map(str, arguments)])


@pytest.fixture
def fit(command, tmp_path):
    def run(content, *options):
        (tmp_path / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return command("fit", "data.csv", "--out", "model.npz", "--json", *options)

    return run


@pytest.mark.parametrize(
    ("content", "options", "note"),
    [
        (CLEAN, [], ""),
        (ROWS, [], ""),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), ["--columns", "length,mass"], ""),
        (CLEAN.replace(",", ";").replace(".", ","), ["--decimal", ","], ""),
        (CLEAN.replace(",", "\t").replace("-", "\N{MINUS SIGN}"), ["--sep", "tab"], ""),
        ("Survey,\n\n" + CLEAN, ["--skip-rows", 2], ""),
        (CLEAN + ",\n\n", [], "2 blank rows"),
        (CLEAN + "NA,3\n4,\n", ["--drop-missing"], "dropped 2 rows"),
        ("0,1\n" + ROWS, ["--header"], ""),
        (
            "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())),
            [],
            "1 columns without a name",
        ),
        ("".join(f'"a, b",{line}\n' for line in CLEAN.split()), ["--columns", "2,mass"], ""),
    ],
)
def test_a_file_as_users_save_it_gives_the_clean_result(fit, content, options, note):
    (report,) = json.loads(fit(content, *options).stdout)
    assert report["rows"] == 60 and note in "".join(report["notes"])
    np.testing.assert_array_equal(bn.load("model.npz").pdf(DATA), bn.fit(DATA).pdf(DATA))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.replace(",", ";"), [], "--sep ';'"),
        (CLEAN.replace(",", ";").replace(".", ","), [], "--decimal ,"),
        ("".join(f"{a}\n".replace(".", ",") for a in DATA[:, 0]), [], "one number or two"),
        ("Survey\n" + CLEAN, [], "--skip-rows"),
        ("Survey,\n" + CLEAN, [], "--skip-rows"),
        ("0,1\n" + ROWS, [], "--header or --no-header"),
        (CLEAN + "3,\n", [], "the first at row 62"),
        (CLEAN + "3,12 kg\n", [], "'12 kg' in 'mass'"),
        (CLEAN + "{},{}\n".format(*DATA.sum(axis=0)), [], "total"),
        (CLEAN.encode("utf-16"), [], "UTF-8"),
        (CLEAN, ["--columns", "size"], "no single column is called 'size'"),
        (CLEAN, ["--support", "0,45,-400,0"], "length has"),
        ("", [], "no rows"),
    ],
)
def test_an_ambiguous_file_names_the_cause_and_writes_nothing(fit, tmp_path, content, options, message):
    result = fit(content, *options)
    assert result.exit_code == 2 and message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_from_an_array_to_samples_of_the_model_and_of_its_network(command):
    np.save("data.npy", DATA)
    assert command("fit", "data.npy", "--columns", 2, "--out", "m.npz", "--network", "n.npz").exit_code == 0
    for source in ("m.npz", "n.npz"):
        assert command("sample", source, "-n", 300, "--out", "x.npy").exit_code == 0
        assert np.load("x.npy").mean() == pytest.approx(DATA[:, 1].mean(), abs=6)
    printed = command("sample", "m.npz", "-n", 5, "--seed", 3).stdout.splitlines()
    assert [*map(float, printed[1:])] == bn.load("m.npz").sample(5, rng=3).ravel().tolist()


def test_names_stay_text_and_data_is_never_overwritten(fit, command):
    fit(CLEAN.replace("length", "=1+1"))
    assert command("sample", "model.npz", "-n", 0).stdout == "'=1+1,mass\n"
    result = command("fit", "data.csv", "--out", "./data.csv")
    assert result.exit_code == 2 and "another" in result.stderr


def test_sampling_a_network_whose_times_are_too_short(command):
    bn.compact.score(bn.SplineDensity([1, 9], 0), 0.1, 1e-4, 0.1).save("short.npz")
    refused = command("sample", "short.npz", "-n", 5)
    assert refused.exit_code == 2 and "t_max = " in refused.stderr
    drawn = command("sample", "short.npz", "-n", 5, "--tolerance", 1, "--method", "paper").stdout.split()[1:]
    expected = bn.sample(bn.load("short.npz"), 5, rng=0, tolerance=1, method="paper", reset=True)
    assert [*map(float, drawn)] == expected.ravel().tolist()
