"""A user's claim gets what the package's claims get, and a slip in it gets one line that names its place."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from commands import command

import bspline_nets as bn
from bspline_nets.verify import Axis, Check, Claim, Measurement, assert_holds, register
from bspline_nets.verify.table import REGISTERED

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs/examples/logistic.py"

CUBE = Claim(
    "X.1",
    "cube",
    "x^3 is within eps",
    build=lambda p: bn.paper.monomial([3], p.reach, p.eps),
    check=lambda p: Check([Axis("x", -p.reach, p.reach)], lambda x: x**3, p.eps),
    cases={"reach": 1.0, "eps": 1e-3},
)

# The tests below change one line of this file.
SOURCE = """import bspline_nets as bn
from bspline_nets.verify import Axis, Check, Claim
def build(p):
    return bn.paper.monomial([2], 1, p.eps)
def check(p):
    return Check([Axis("x", -1, 1)], lambda x: x**2, p.eps)
claim = Claim("X.1", "square", "x^2 is within eps", build, check, {"eps": 0.01})
bn.verify.register(claim)
"""


@pytest.fixture(autouse=True)
def in_a_clean_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    REGISTERED.clear()


def with_claims(source, *arguments):
    Path("mine.py").write_text(source)
    return command(*arguments, "--claims", "mine.py")


def test_registering_again_replaces():
    register(CUBE)
    register(replace(CUBE, statement="again"))
    (row,) = bn.verify.run("x1", eps=0.01, points=100)
    assert (row.statement, row.status, row.bound) == ("again", "pass", 0.01)
    bn.verify.unregister("cube")
    with pytest.raises(ValueError, match="unknown lemma"):
        bn.verify.run("X.1")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lemma": "f7"}, "already chooses the package's F.7"),
        ({"name": "product too"}, "already chooses the package's F.6"),
        ({"lemma": "--x"}, "typed in commands"),
        ({"statement": "\x1b[2J"}, "printable"),
        ({"construction": "least"}, '"paper" or "compact"'),
        ({"build": bn.identity(1, 1)}, "functions of the parameters"),
        ({"cases": []}, "cases must be"),
        ({"cases": {"seed": 1}}, "clashes"),
        ({"cases": {"t-max": 1}}, "Python name"),
        ({"cases": {"f": np.sin}}, "a list of numbers"),
        ({"cases": [{"eps": 0.1}, {"d": 2}]}, "every parameter"),
        ({"orders": {"L": "E"}}, "L, W, S and B"),
        ({"orders": ("E", "E", "E^", "1")}, "must be a formula"),
        ({"orders": ("E", "E", "d*E", "1")}, "formula in reach, eps, E"),
        ({"help": {"d": "A dimension."}}, "the parameters are reach, eps"),
    ],
)
def test_a_bad_field_is_refused_with_its_place(change, message):
    with pytest.raises(ValueError, match=rf"test_own_claims.py, line \d+: .*{message}"):
        register(replace(CUBE, **change))
    assert not REGISTERED


@pytest.mark.thorough
def test_the_commands_take_a_file_of_claims():
    def rows(*arguments):
        result = command(*arguments, f"--claims={EXAMPLE}", "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    proved = rows("verify", "--reach", 0.5, "--eps", 0.05, "--certify", "--points", 50, "--plot", "x.png")
    assert [(row["lemma"], row["construction"], row["evidence"]) for row in proved] == [
        ("X.1", "paper", "proved"),
        ("X.1", "compact", "proved"),
    ]
    assert Path("x.png").stat().st_size > 0
    assert len(rows("verify", "--construction", "compact", "--points", 50)) == 1

    counted = rows("count", "logistic", "--values", "0.1,0.01")
    assert {row["kind"] for row in counted if row["table"] == "sizes"} == {"printed", "least", "compact"}
    assert "E^4" in json.dumps(counted)

    rows("build", "X.1", "--reach", 1, "--eps", 0.05, "--out", "net.npz")
    assert bn.load("net.npz").about.domain == ((-1, 1),)
    (saved,) = rows("verify", "--file", "net.npz", "--points", 50)
    assert (saved["status"], saved["parameters"]["reach"], saved["bound"]) == ("pass", 1, 0.05)
    assert "'logistic', which is not registered" in command("verify", "--file", "net.npz").stderr
    assert not REGISTERED


def test_a_false_claim_exits_with_1():
    result = with_claims(SOURCE.replace("x**2", "x**2 + (x > 0.9)"), "verify")
    assert result.exit_code == 1 and "Failed: X.1 square" in result.stdout
    assert re.search(r"is above 0.01 at x=(0.9|1\b)", result.stdout)


def test_a_saved_network_meets_the_claims_that_share_its_build():
    register(CUBE)
    register(replace(CUBE, name="cube odd", check=lambda p: Check([Axis("x", 0, 1)], np.negative, p.eps)))
    register(replace(CUBE, name="cube other", build=lambda p: bn.identity(1, 1)))
    bn.verify.build("cube", reach=np.float64(2)).save("net.npz")
    rows = bn.verify.check_network(bn.load("net.npz"), 100)
    assert [(row.claim, row.status) for row in rows] == [("cube", "pass"), ("cube odd", "fail")]


def test_parameters_of_any_type_become_options():
    cases = '{"eps": 0.01, "a": 1.5, "degree": 2, "knots": (0, 0.5), "odd": True, "label": "u"}'
    source = SOURCE.replace('{"eps": 0.01}', cases) + "print('loaded')"
    options = ["--a", 2, "--degree", 3, "--knots", "1,2.5", "--no-odd", "--label", "v", "--json"]
    (row,) = json.loads(with_claims(source, "verify", *options).stdout)
    assert row["parameters"] == {
        "eps": 0.01,
        "a": 2,
        "degree": 3,
        "knots": [1, 2.5],
        "odd": False,
        "label": "v",
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def check(p):", "def check(p)", "line 5: SyntaxError"),
        ("import bspline_nets as bn", "import no_such_module", "line 1: ModuleNotFoundError"),
        ("bn.verify.register(claim)", "", "registers no claim"),
        ("register(claim)", "register(build)", "line 8: TypeError: a claim must be a bn.verify.Claim"),
        ("register(claim)", "register(claim); raise SystemExit(0)", "line 8: the file exits"),
        ("1, p.eps)\n", "1, p.epsilon)\n", "line 4: build failed: AttributeError"),
        ("1, p.eps)\n", "1, 2)\n", "line 4: build failed: eps must lie"),
        ("1, p.eps)\n", "1, p.eps).size\n", "line 3: build returned Size"),
        ("return bn.paper", "bn.paper", "line 8: square: there is nothing to check"),
        ("def build(p)", "def build()", "line 3: build failed: TypeError"),
        ("return Check", "Check", "line 5: check returned NoneType"),
        ("x**2", "y**2", "line 6: the Check's reference failed: NameError"),
        ("x**2", "x[:, 0]**2", "line 8: square: the reference returns shape"),
        ('[Axis("x", -1, 1)]', 'Axis("x", -1, 1)', "line 8: square: the axes must be a list"),
        ('[Axis("x", -1, 1)]', '[Axis("x", 1, -1)]', "lo <= hi"),
        ('[Axis("x", -1, 1)]', '[Axis("x", -1, 1)] * 2', "an Axis for each input"),
        ("x**2, p.eps", "x**2, float('nan')", "the bound must be a number"),
        ("0.01}", '0.01, "json": 1}', "line 8: the parameter json clashes with the command's own --json"),
        ("0.01}", '0.01, "as_json": 1}', "line 8: the parameter as_json clashes"),
        ("0.01}", '0.01, "claims": 1}', "line 8: the parameter claims clashes"),
        (
            "register(claim)",
            'register(claim); bn.verify.register(Claim("X.2", "two", "s", build, check, {"eps": 1}))',
            "eps is 1 here, but 0.01 in square",
        ),
    ],
)
def test_a_slip_in_a_file_gets_one_line(old, new, message):
    assert old in SOURCE
    result = with_claims(SOURCE.replace(old, new), "verify", "--points", 20)
    assert result.exit_code == 2 and not result.stdout
    assert result.stderr.startswith("Error: mine.py") and result.stderr.count("\n") == 1
    assert message in result.stderr


def test_a_missing_file_and_a_file_that_would_be_overwritten():
    assert "none.py: there is no such file" in command("count", "X.1", "--claims", "none.py").stderr
    assert with_claims(SOURCE, "build", "X.1", "--out", "mine.py").exit_code == 2
    assert Path("mine.py").read_text() == SOURCE


def test_a_users_text_stays_text():
    text = r"[bold]<b> $\nothing$ {x}"
    source = SOURCE.replace('"x^2 is within eps"', repr(text)).replace('Axis("x"', f"Axis({text!r}")
    source = source.replace('"square"', repr("square " + text))
    result = with_claims(source, "verify", "--points", 20, "--verbose", "--plot", "x.svg")
    assert result.exit_code == 0 and result.stdout.count(text) == 3


def test_a_measurement_needs_neither_a_domain_nor_a_network():
    def slope(network, points, seed):
        return network([[1.0]])[0, 0], [1.0], 1

    assert_holds(Claim("X.2", "m", "s", lambda p: bn.identity(1, 2), lambda p: Measurement(slope, 1, ["x"])))
    assert_holds(Claim("X.2", "m", "s", None, lambda p: Measurement.of_number(lambda rng: 0.5, 1)))
    with pytest.raises(ValueError, match=r"find returned float, but must return \(error, point, points\)"):
        assert_holds(Claim("X.2", "m", "s", None, lambda p: Measurement(lambda *_: 0.5, 1)))


def test_a_proof_is_not_given_for_another_claim():
    halved = Check([Axis("x", 0, 1)], lambda x: x / 2, 0.1, inputs=lambda x: x / 2, formula="x")
    assert bn.verify.check(bn.identity(1, 1), halved, 20, prove=True).status == "not proved"


def test_an_assertion_says_what_failed_by_how_much_and_where():
    wrong = replace(CUBE, check=lambda p: Check([Axis("x", 0, 1)], lambda x: x**3 + x, p.eps))
    with pytest.raises(AssertionError) as failure:
        assert_holds(wrong, eps=0.01, points=200)
    assert str(failure.value).splitlines() == [
        "1 of 1 rows did not pass",
        "fail: X.1 cube (paper reach=1 eps=0.01): x^3 is within eps",
        "  largest error: 1, which is 100 times the bound 0.01, at x=1 (measured)",
    ]
    assert not REGISTERED


def test_an_assertion_does_not_pass_what_was_not_measured():
    with pytest.raises(AssertionError, match=r"(?s)2 of 2.*counted only.*nothing was measured.*refused"):
        assert_holds("F.10", eps=1e-17, A=1, points=20)
    with pytest.raises(AssertionError, match="not proved"):
        assert_holds(CUBE, prove=True, points=20)
    with pytest.raises(AssertionError, match="allows at most"):
        assert_holds(bn.identity(1, 3), Check([Axis("x", 0, 1)], abs, 0, size=bn.Size(2, 2, 4, 1)), points=20)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([CUBE], {"epsilon": 0.1}, "no parameter epsilon"),
        ([CUBE], {"construction": "compact"}, "only the paper construction"),
        ([bn.identity(1, 1)], {"eps": 0.1}, "already built"),
        ([bn.identity(1, 1)], {}, "records no lemma"),
        ([None], {}, "give a lemma's name"),
    ],
)
def test_an_assertion_ignores_no_argument(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        assert_holds(*arguments, **options)
