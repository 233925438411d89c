"""A lemma's record and its constructions are all that the commands need."""

import inspect
import json
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import pytest

import bspline_nets as bn
from bspline_nets.cli.lemma_options import lemma_options
from bspline_nets.lemmas.gadgets.f10_gaussian import Gaussian
from bspline_nets.lemmas.lemma import CONSTRUCTORS, Lemma, builds, claim, parameter
from bspline_nets.verify import Axis, Check, discovery
from bspline_nets.verify.discovery import all_records

GUIDE = Path(__file__).parents[2] / "docs" / "contributing.md"

# Lets Python find each new file as if it lay in its package, and then runs the command.
WITH_NEW_FILES = """if True:
    import importlib, sys
    for package in ("lemmas.gadgets", "paper", "compact.gadgets"):
        importlib.import_module("bspline_nets." + package).__path__.append("bspline_nets/" + package.replace(".", "/"))
    from bspline_nets.cli import main
    main()
"""


@pytest.mark.thorough
def test_the_guides_three_files_make_a_lemma(tmp_path):
    files = re.findall(r"^```py\n# (\S+)\n(.*?)^```", GUIDE.read_text(), re.MULTILINE | re.DOTALL)
    assert len(files) == 3
    for name, text in files:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)

    def rows(*arguments):
        line = [sys.executable, "-P", "-c", WITH_NEW_FILES, *arguments, "--json"]
        result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    proved = rows("verify", "X.1", "--reach", "1.5", "--eps", "1e-3", "--certify")
    assert [(row["construction"], row["evidence"]) for row in proved] == [
        ("paper", "proved"),
        ("compact", "proved"),
    ]
    assert {row["kind"] for row in rows("count", "cube")} == {"printed", "least", "compact"}
    rows("build", "cube", "--reach", "3", "--construction", "compact", "--out", "cube.npz")
    (saved,) = rows("verify", "--file", "cube.npz")
    assert (saved["status"], saved["parameters"]["reach"]) == ("pass", 3)


def test_every_construction_has_a_record_in_the_table():
    assert {record for record, _ in CONSTRUCTORS} <= set(all_records())


def test_no_two_rows_share_a_label():
    labels = [(claim.lemma, claim.name, claim.construction) for claim in bn.verify.CLAIMS]
    assert len(set(labels)) == len(labels)


def test_every_parameter_is_an_option():
    options = {option.name for option in lemma_options()}
    assert options == {name for claim in bn.verify.CLAIMS for name in claim.cases[0]} - {"constants"}


def test_no_parameter_takes_the_name_of_a_commands_own_option():
    from bspline_nets.cli import lemmas, reports

    own = {
        name
        for command in (lemmas.verify, lemmas.build, reports.count)
        for name in inspect.getfullargspec(command).args
    }
    assert not own & {option.name for option in lemma_options()}


def test_two_types_for_one_option_are_refused(monkeypatch):
    @dataclass
    class Clashing(Lemma):
        d: float = parameter("A distance.", 0.5)

    claims = bn.verify.CLAIMS
    monkeypatch.setattr(bn.verify, "CLAIMS", (*claims, replace(claims[0], record=Clashing)))
    with pytest.raises(TypeError, match="the same type or another name"):
        lemma_options()


def record(decorate=dataclass, module="bspline_nets.lemmas.gadgets.new", **changes):
    members = {
        "__module__": module,
        "__annotations__": {"reach": float},
        "number": "X.9",
        "name": "new",
        "reach": parameter("A bound.", 2.0),
        "error": claim("nothing")(lambda self: Check([Axis("x", 0, 1)], abs, 1)),
    }
    kept = {name: value for name, value in (members | changes).items() if value is not None}
    return decorate(type("New", (Lemma,), kept))


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ({"decorate": lambda plain: plain}, "put @dataclass"),
        ({"module": "bspline_nets.lemmas.new"}, "move it into one of calculus, gadgets"),
        ({"error": None}, "mark a method with @claim"),
        ({"name": None}, "its number or its name"),
        ({"reach": parameter("A bound.", 2)}, "write 2.0"),
    ],
)
def test_a_slip_in_a_record_is_named(monkeypatch, slip, message):
    module = ModuleType(slip.get("module", "bspline_nets.lemmas.gadgets.new"))
    module.New = record(**slip)
    monkeypatch.setattr(discovery, "_modules_of", lambda package: [module])
    with pytest.raises(TypeError, match=message):
        all_records()


def test_a_slip_in_a_construction_is_named():
    graph = bn.identity(1, 1).graph
    with pytest.raises(ValueError, match=r"define domain\(\)"):
        record()().network(graph)
    with pytest.raises(ValueError, match="needs eps, but the record New has only reach"):
        record()().argument("eps")
    with pytest.raises(TypeError, match="another package"):
        builds("paper", record())(bn.compact.gaussian)
    with pytest.raises(TypeError, match="both build Gaussian"):
        builds("compact", Gaussian)(bn.compact.clip)


def test_a_domain_of_whole_numbers_can_be_saved(tmp_path):
    record(domain=lambda self: ((-3, 3),))().network(bn.identity(1, 2).graph).save(tmp_path / "net.npz")
    assert bn.load(tmp_path / "net.npz").about.domain == ((-3, 3),)


def test_a_missing_construction_is_not_an_unknown_lemma():
    with pytest.raises(ValueError, match="only the paper construction"):
        bn.verify.run("B.5", construction="compact")
