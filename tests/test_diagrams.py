"""The manual's diagrams have code that draws them, and the graph of the lemmas is that of the source."""

import re
from pathlib import Path

import diagrams
import pytest
from diagrams import dependencies
from matplotlib.image import imread

import bspline_nets as bn

DOCS = diagrams.FOLDER.parent
CHEAP = {
    "sawtooth",
    "dyadic_grid",
    "dependencies",
    "separated_wiring",
    "folding",
    "folded_grids",
    "chain_tree",
}
# The paper's modules that are no box of the graph: the calculus, data on a subspace, and what the lemmas share.
OFF_THE_GRAPH = re.compile(r"f1_calculus|e_subspace|toolkit_\w+|__init__|constants|scale_bounds|setting")


def test_each_picture_has_its_code():
    assert {path.name for path in diagrams.FOLDER.iterdir()} == {f"{name}.png" for name in diagrams.NAMES}


@pytest.mark.thorough
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in CHEAP else [pytest.mark.slow]) for name in diagrams.NAMES]
)
def test_a_diagram_draws_at_the_size_of_its_picture(name, tmp_path):
    drawn = imread(diagrams.save(name, tmp_path))
    assert drawn.shape == imread(diagrams.FOLDER / f"{name}.png").shape
    assert drawn.min() < drawn.max()


def test_every_module_of_a_lemma_is_in_the_graph():
    modules = [path.stem for path in Path(bn.paper.__file__).parent.glob("*.py")]
    for module in modules:
        assert dependencies.lemma_of(module) or OFF_THE_GRAPH.fullmatch(module), module


def test_the_table_of_dependencies_is_that_of_the_source():
    page = (DOCS / "explanations/dependencies.md").read_text()
    rows = re.findall(r"^\| (\w\.\d+) \|.*\|(.*)\|$", page, re.MULTILINE)
    assert {lemma: re.findall(r"\w\.\d+", used) for lemma, used in rows} == dependencies.uses()


def test_the_explanations_show_every_diagram():
    pages = "".join(map(Path.read_text, DOCS.glob("explanations/*.md")))
    assert set(re.findall(r"\(\.\./diagrams/(\w+)\.png\)", pages)) == set(diagrams.NAMES)
