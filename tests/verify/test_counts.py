"""Sizes against the paper's O(.) orders, and the reports that compare them."""

import csv
import io
import json
import math
import shutil
import subprocess

import pytest
from commands import command
from matplotlib.figure import Figure

import bspline_nets as bn
from bspline_nets.network.outline import outline
from bspline_nets.reports import formats
from bspline_nets.verify import count, plots


def contradicted(*arguments, **parameters):
    return {
        (row["kind"], row["count"]) for row in count(*arguments, **parameters).orders() if row["contradicted"]
    }


@pytest.mark.parametrize("lemma", ["product", "monomial", "F.7"])
def test_gadgets_keep_to_their_orders_in_eps(lemma):
    assert not contradicted(lemma, values=[1e-2, 1e-4, 1e-8, 1e-16], kinds=["printed", "least"])


@pytest.mark.parametrize("lemma", ["B.2", "B.3"])
@pytest.mark.slow
def test_diffused_bases_keep_to_their_orders_in_eps(lemma):
    assert not contradicted(lemma, values=[1e-2, 1e-4, 1e-6], l=0, k=0)


@pytest.mark.thorough
def test_the_scales_keep_to_the_proofs_orders_but_not_to_the_printed_B():
    for name in ("mean_scale", "noise_scale"):
        rows = count(name, values=[1e-2, 1e-4, 1e-8, 1e-16], kinds=["printed", "least"]).orders()
        assert all(row["contradicted"] for row in rows if row["count"] == "B")
        assert all(
            row["exponent"] <= {"L": 2, "W": 3, "S": 4}[row["count"]] for row in rows if row["count"] != "B"
        )


def test_a_product_outgrows_its_printed_S_in_d():
    assert contradicted("F.6", "d", [8, 64, 512], ["printed"], eps=0.1) == {("printed", "S")}


@pytest.mark.thorough
def test_the_compact_score_grows_slower_than_N():
    rows = count("score", "N", [64, 1024], ["compact"], density="bimodal", t_min=1e-6).orders()
    (S,) = (row for row in rows if row["count"] == "S")
    assert S["exponent"] < 1 < S["order_exponent"]


def test_the_implied_constant_and_the_statistical_terms():
    report = count("F.6", values=[1e-3, 1e-6], kinds=["printed"], n=1000, d=2, C=1)
    constants = {row["count"]: row["constant"] for row in report.orders()}
    assert constants["W"] == pytest.approx(12) and constants["S"] == pytest.approx(778 / (2 * math.log(1e3)))
    covering = 778 * 20 * math.log(1000 * 20 * 24 * 1000)
    assert report.sizes()[0]["log_covering"] == pytest.approx(covering)
    assert report.sizes()[0]["estimation"] == pytest.approx(
        2 * math.log(1000) ** 2 / 1000 * (37 / 9 * covering + 32)
    )


def test_outlines_count_every_copy_once():
    one = bn.paper.reciprocal(0.1)
    assert outline(bn.add(one, one, one).graph)[0][:3] == (("phi_rec",), 3 * one.size.S, 3)
    folded = bn.compact.score(bn.SplineDensity([1, 2], 0), 0.1, 1e-3, 2, method="folded")
    separated = bn.compact.score(bn.SplineDensity([1, 2], 0), 0.1, 1e-3, 2, method="separated")
    for net in (bn.paper.noise_scale(0.01), folded, separated):
        parts = {branch.path: branch.S for branch in outline(net.graph, depth=20)}
        for path, S in parts.items():
            assert sum(n for inner, n in parts.items() if inner[:-1] == path) <= S
        assert sum(n for path, n in parts.items() if len(path) == 1) > 0.95 * net.size.S


def test_the_reciprocal_s_largest_weight_is_fitted_as_a_power_of_one_over_eps():
    (B,) = (row for row in count("F.7", kinds=["printed"]).orders() if row["count"] == "B")
    assert (B["against"], B["exponent"], B["order_exponent"]) == ("1/eps", 1, 2)


def test_a_diffused_bspline_is_counted_from_the_time_eps_unless_a_time_is_given():
    report = count("B.3", kinds=["least"])
    assert [each.parameters["t_min"] for each in report.counts] == [1e-1, 1e-2, 1e-3, 1e-4]
    assert report.orders()[2]["exponent"] == pytest.approx(2.29, abs=0.01)
    assert "t_min=0.01" in count("B.3", values=[0.1], kinds=["least"], t_min=0.01).provenance()["parameters"]


def test_a_lemma_without_eps_is_counted_once_and_any_number_can_be_swept():
    assert [str(row["formula"]) for row in count("F.4").formulas()] == ["2", "2*d", "4*d + 2*z_a + z_b"]
    assert [row["log10_B"] for row in count("F.6", "C", [1, 10], ["least"], d=2).sizes()] == [0, 2]
    assert count("F.5", "lo", [-1, 0.5]).orders() == []  # no power of a negative number is fitted


def test_the_statistical_terms_are_shown_only_where_they_mean_something():
    assert "covering" not in command("count", "F.6").stdout
    assert "covering" in command("count", "F.6", "--n", 1000).stdout


def test_the_plot_has_the_stated_and_the_true_order():
    ax = Figure().subplots()
    report = count("F.7", values=[1e-2, 1e-8], kinds=["printed"])
    plots.sizes(ax, report, "L")
    counted, stated, true = (line.get_ydata() for line in ax.lines)
    assert stated[1] == true[1] == counted[1] and stated[1] == pytest.approx(16 * stated[0])
    assert true[1] / true[0] == pytest.approx(4 * math.log(math.log(1e8)) / math.log(math.log(100)))


@pytest.mark.thorough
def test_a_refused_network_is_a_note():
    least, compact = count("F.7", values=[1e-12], kinds=["least", "compact"]).sizes()
    assert least["S"] > 0 and compact["S"] is None and "the smallest is" in compact["note"]


AWKWARD = [
    "--sweep",
    "N",
    "--values",
    "4,8",
    "--kinds",
    "compact",
    "--density",
    "+2 + x^2*(x>-0.5)*(x<=.5) + x**2",
]


@pytest.mark.thorough
def test_formats_agree_and_keep_the_formula_as_text(tmp_path):
    rows = json.loads(command("count", "score", *AWKWARD, "--json").stdout)
    assert command("count", "score", *AWKWARD, "--out", tmp_path / "a.csv").exit_code == 0
    read = list(csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text())))
    assert [row["S"] for row in read if row["table"] in ("sizes", "parts")] == [
        str(row["S"]) for row in rows if "S" in row
    ]
    assert read[0]["parameters"].startswith("density=+2 + x^2") and read[0]["version"] == bn.__version__
    assert r"x^2\*(x\>-0.5)" in command("count", "score", *AWKWARD, "--format", "markdown").stdout


def test_latex_has_captions_and_mathematics():
    tex = command("count", "F.7", "--format", "latex").stdout
    assert tex.count(r"\caption{Lemma F.7") == tex.count(r"\begin{table}") == 6
    for expected in (r"$\varepsilon$", "$10^{-3}$", r"$24\,802\,401$", r"$E \log E$", "$h (m + 7) + 9$"):
        assert expected in tex
    assert "textasciicircum" not in tex


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_text_and_keeps_to_the_page(tmp_path):
    awkward = count("mean_scale", values=[0.1, 1e-30], kinds=["least", "compact"])
    awkward.counts[1].note = "[*" + "".join(map(chr, range(1, 300)))
    for each in awkward.counts:
        each.parameters["beta"] = awkward.counts[1].note
    usual = [command("count", lemma, "--format", "latex").stdout for lemma in ("F.7", "F.8", "noise_scale")]
    usual.append(command("show", "B.2", "--format", "latex").stdout)
    usual.append(command("show", "F.6", "--block", "Mult", "--layer", 2, "--format", "latex").stdout)

    def log_of(*bodies):
        preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        (tmp_path / "a.tex").write_text(
            "\n".join([preamble, "\\clearpage\n".join(bodies), r"\end{document}"])
        )
        arguments = ["pdflatex", "-halt-on-error", "a.tex"]
        result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
        assert result.returncode == 0, result.stdout[-500:]
        return result.stdout

    log_of(formats.latex(awkward.document()))
    log = log_of(*usual)
    assert b"Overfull" not in log and b"too large" not in log


@pytest.mark.thorough
@pytest.mark.parametrize(
    "arguments",
    [
        ["verify", "F.7", "--eps", 0.1],
        ["count", "F.7", "--values", "0.1,0.01"],
        ["score", "banana", "--eps", 0.1, "--t-min", 0.1, "--t-max", 0.2, "--points", 64],
    ],
)
def test_commands_draw(tmp_path, arguments):
    assert command(*arguments, "--plot", tmp_path / "a.png").exit_code == 0
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"\x89PNG"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["F.7", "--sweep", "N"], "no chosen lemma has a parameter N"),
        (["B.1", "--sweep", "beta"], "cannot sweep"),
        (["F.6", "--sweep", "C"], "--values"),
        (["F.7", "--eps", 0.1], "--values"),
        (["F.7", "--values", "2"], "eps must lie"),
        (["F.7", "--kinds", "best"], "unknown construction"),
        (["dot", "--kinds", "printed"], "has the kinds"),
        (["F.7", "--kinds", "least", "--construction", "compact"], "not with both"),
        (["F.9"], "no network"),
        (["F.7", "--format", "html"], "--format"),
        (["F.7", "--out", "no/such/a.csv"], "cannot write"),
        (["F.7", "--plot", "a.doc"], "picture format"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    result = command("count", *arguments)
    assert result.exit_code == 2 and message in result.stderr
