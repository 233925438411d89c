"""The fit and sample commands, and the tables that fit reads."""

import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from typer.testing import CliRunner

import bspline_nets as bn
from bspline_nets.cli import app
from bspline_nets.cli.tables import Overrides, read_table

DATA = np.random.default_rng(0).normal([40, -200], [5, 30], (60, 2)).round(3)
ROWS = "".join(f"{a},{b}\n" for a, b in DATA)
LENGTHS = "".join(f"{a}\n" for a in DATA[:, 0])
CLEAN = "length,mass\n" + ROWS


def each_line(change):
    return "".join(change(i, line) + "\n" for i, line in enumerate(CLEAN.split()))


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


@pytest.mark.thorough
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
        ("NA,NA\n" + ROWS, ["--drop-missing"], "dropped 1 row"),
        ("0,1\n" + ROWS, ["--header"], ""),
        (
            "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())),
            [],
            "1 column without a name",
        ),
        ("".join(f'"a, b",{line}\n' for line in CLEAN.split()), ["--columns", "2,mass"], ""),
        (CLEAN.replace(",", ";"), [], ""),
        (CLEAN.replace(",", ";").replace(".", ","), [], ""),
        (CLEAN.replace(",", " ").replace(".", ","), [], ""),
        (CLEAN.replace(",", "\t\t", 9).replace(",", "\t"), [], ""),
        (each_line(lambda i, line: "{:>10}{:>12}".format(*line.split(","))), [], ""),
        ("# length mass\n" + "".join(f"{a:.18e} {b:.18e}\n" for a, b in DATA), [], ""),
        (each_line(lambda i, line: (f'"{i}" ' if i else "") + line.replace(",", " ")), [], "without a name"),
        ("Measurements, first batch\n\n" + CLEAN + "Source: our survey\n", [], "2 rows of text"),
        ("sep=,\nRows,60\nlength,mass\nmm,g\n" + ROWS, ["--columns", "length,mass"], "3 rows of text"),
        (each_line(lambda i, line: f"{'New York' if i else 'site'},{line}"), [], "'site', which holds text"),
        (
            each_line(lambda i, line: f"{f'2024_{i * i}' if i else 'run'},{line}"),
            [],
            "'run', which holds text",
        ),
        (
            each_line(lambda i, line: f"{'gain' if not i else f'({i})' if i % 3 else i},{line}"),
            [],
            "'gain', which holds text among its numbers, first at row 2",
        ),
        (each_line(lambda i, line: f"{i or 'n'},{line}"), [], "'n', which counts the rows"),
        (each_line(lambda i, line: f"{i * i or 'ID'},{line}"), [], "'ID', which counts the rows"),
        (each_line(lambda i, line: f"{i - 1 if i else ''},{line if i else '0,1'}"), [], "without a name"),
        (each_line(lambda i, line: f"{line},{2.5 if i else 'w'}"), ["--weights", "w"], ""),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"), [], ""),
        (CLEAN.replace("length", "Länge").encode("cp1252"), ["--columns", "Länge,mass"], ""),
    ],
)
def test_a_file_as_users_save_it_gives_the_clean_result(fit, content, options, note):
    (report,) = json.loads(fit(content, *options).stdout)
    assert report["rows"] == 60
    assert note in "".join(report["notes"])
    np.testing.assert_array_equal(bn.load("model.npz").pdf(DATA), bn.fit(DATA).pdf(DATA))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a\tb\n" + "".join(f"{a:.3f}\t{b:.3f}\n" for a, b in DATA).replace(".", ","), [], "give --decimal"),
        (CLEAN + '"1,234",5\n', [], "row 62: '1,234' in 'length' has a mark"),
        (CLEAN.replace("mass\n", "mass\nabout "), [], "row 2: 'about 40.629'"),
        (CLEAN + "1_0,5\n", [], "row 62: '1_0' in 'length'"),
        ("length,mass\n#DIV/0!,#VALUE!\n" + ROWS, [], "row 2: '#DIV/0!' in 'length'"),
        ("length\n#DIV/0!\n" + LENGTHS, [], "row 2: '#DIV/0!' in 'length'"),
        ("length\n(41)\n" + LENGTHS, [], "row 2: '(41)' in 'length'"),
        (CLEAN + "1,2,3\n" + ROWS, [], "row 62: 3 cells"),
        ("".join(f"{a}\n".replace(".", ",") for a in DATA[:, 0]), [], "one number or two"),
        ("0,1\n" + ROWS, [], "--header or --no-header"),
        (CLEAN + "3,\n", [], "the first at row 62"),
        (CLEAN + "3,12 kg\n", [], "'12 kg' in 'mass'"),
        (CLEAN + "{},{}\n".format(*DATA.sum(axis=0)), [], "total"),
        (b"PK\3\4" + bytes(100), [], "not a text file"),
        (CLEAN, ["--columns", "size"], "no single column is called 'size'"),
        (CLEAN, ["--support", "0,45,-400,0"], "length has"),
        ("", [], "no rows"),
        ("# a,,1\n,,\n", ["--header", "--sep", ","], "no rows"),
    ],
)
def test_an_ambiguous_file_names_the_cause_and_writes_nothing(fit, tmp_path, content, options, message):
    result = fit(content, *options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


@settings(max_examples=60)
@given(
    st.sampled_from([",", ";", "\t", "|", "  ", ", "]),
    st.sampled_from(".,"),
    st.integers(1, 3),
    st.sampled_from(["", "Survey\n", "Made today, by us\n\n"]),
    st.sampled_from([None, "north", "2024-01-05", "a, b"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_dialects_combine(tmp_path_factory, sep, mark, d, title, text, encoding):
    values = np.random.default_rng(d).normal(0, 900, (30, d)).round(2)
    names = ["Länge", "mass", "width"][:d]
    header = names
    body = [[f"{value:.2f}".replace(".", mark) for value in row] for row in values]
    if text is not None:
        header = ["site", *names]
        body = [[text, *row] for row in body]
    quoted = ([f'"{cell}"' if sep[0] in cell else cell for cell in row] for row in [header, *body])
    path = tmp_path_factory.mktemp("table") / "data.txt"
    path.write_text(title + "".join(sep.join(row) + "\n" for row in quoted), encoding)
    table = read_table(path, [], Overrides(), drop_missing=False)
    assert table.names == names
    assert (table.values == values).all()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,5", "17,25", "2.000"], [1234.5, 17.25, 2000]),
        (["1,234.5", "17.25", "2,000"], [1234.5, 17.25, 2000]),
        (["1 234,5", "17,25", "2\N{NO-BREAK SPACE}000"], [1234.5, 17.25, 2000]),
    ],
)
def test_thousands_separators_that_leave_no_doubt(tmp_path, cells, expected):
    (tmp_path / "data.csv").write_text("site;price\n" + "".join(f"a;{cell}\n" for cell in cells * 4), "utf-8")
    assert read_table(tmp_path / "data.csv", [], Overrides(), False).values[:3, 0].tolist() == expected


def test_weights_and_an_open_end(fit):
    content = each_line(lambda i, line: f"{i % 3 + 1 if i else 'w'},{line}")
    assert fit(content, "--weights", "w", "--support", "0,inf,-inf,0").exit_code == 0
    expected = bn.fit(DATA, [(0, np.inf), (-np.inf, 0)], weights=np.arange(1, 61) % 3 + 1)
    np.testing.assert_array_equal(bn.load("model.npz").pdf(DATA), expected.pdf(DATA))


def test_from_an_array_to_samples_of_the_model_and_of_its_network(command):
    np.save("data.npy", DATA)
    assert command("fit", "data.npy", "--columns", 2, "--out", "m.npz", "--network", "n.npz").exit_code == 0
    for source in ("m.npz", "n.npz"):
        assert command("sample", source, "-n", 300, "--out", "x.npy").exit_code == 0
        assert np.load("x.npy").mean() == pytest.approx(DATA[:, 1].mean(), abs=6)
    printed = command("sample", "m.npz", "-n", 5, "--seed", 3).stdout.splitlines()
    assert [*map(float, printed[1:])] == bn.load("m.npz").sample(5, rng=3).ravel().tolist()


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: b"",
        lambda saved: saved[:200],
        lambda saved: saved.replace(b"(60, 2)", b"(60, 2("),
        lambda saved: b"PK\3\4" + saved,
        lambda saved: CLEAN.encode(),
    ],
)
def test_a_file_that_is_no_array_is_refused_without_advice_to_unpickle_it(command, tmp_path, damage):
    path = tmp_path / "data.npy"
    np.save(path, DATA)
    path.write_bytes(damage(path.read_bytes()))
    result = command("fit", path, "--out", "model.npz")
    assert result.exit_code == 2
    assert "with numpy.save" in result.stderr
    assert "pickle" not in result.stderr.replace(str(path), "")


def test_names_stay_text_and_data_is_never_overwritten(fit, command):
    fit(CLEAN.replace("length", "=1+1"))
    assert command("sample", "model.npz", "-n", 0).stdout == "'=1+1,mass\n"
    result = command("fit", "data.csv", "--out", "./data.csv")
    assert result.exit_code == 2
    assert "another" in result.stderr


def test_sampling_a_network_whose_times_are_too_short(command):
    bn.compact.score(bn.SplineDensity([1, 9], 0), 0.1, 1e-4, 0.1).save("short.npz")
    refused = command("sample", "short.npz", "-n", 5)
    assert refused.exit_code == 2
    assert "t_max = " in refused.stderr
    drawn = command("sample", "short.npz", "-n", 5, "--tolerance", 1, "--method", "paper").stdout.split()[1:]
    expected = bn.sample(bn.load("short.npz"), 5, rng=0, tolerance=1, method="paper", reset=True)
    assert [*map(float, drawn)] == expected.ravel().tolist()
