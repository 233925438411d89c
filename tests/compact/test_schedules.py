"""Networks under each kind of schedule: their bounds, their files, and what the literal ones refuse."""

import json
import re
from functools import cache

import numpy as np
import pytest
from commands import command
from scipy import integrate, stats

import bspline_nets as bn
from bspline_nets.compact.algebra.too_fine import TooFine
from bspline_nets.lemmas.promises import target_formula

STEP = bn.SplineDensity([1, 3], degree=0)
EPS = 0.03
ROUGH_BETAS = np.random.default_rng(0).uniform(1e-3, 0.5, 30)

# Each schedule, with a first and a last time.
CASES = {
    "ddpm": lambda: (bn.Schedule("ddpm"), 1e-2, 1),
    "cosine": lambda: (bn.Schedule("cosine"), 1e-2, 1),
    "flow": lambda: (bn.Schedule("flow"), 1e-2, 1),
    "edm": lambda: (bn.Schedule("edm"), 2e-3, 1e5),
    "from zero": lambda: (bn.Schedule("t", 4), 1e-2, 4),
    "betas": lambda: (bn.Schedule.from_betas(ROUGH_BETAS), 0.1, 30),
    "shrinking": lambda: (bn.Schedule.from_scales("exp(-3*t)", "t*exp(-2*t)", 3), 1e-2, 3),
}


@cache
def network(case):
    schedule, t_min, t_max = CASES[case]()
    return bn.compact.score(STEP, EPS, t_min, t_max, schedule, method="folded")


def spread_over(t_min, t_max):
    near_the_end = t_max * (1 - np.array([1e-2, 1e-4, 1e-9]))
    return np.concatenate([np.geomspace(t_min, t_max, 8), np.linspace(t_min, t_max, 5), near_the_end])


@pytest.mark.thorough
@pytest.mark.parametrize("case", CASES)
def test_a_score_keeps_its_bound_and_its_schedule_through_a_file(case, tmp_path):
    network(case).save(tmp_path / "score.npz")
    net = bn.load(tmp_path / "score.npz")
    schedule, t_min, t_max = CASES[case]()
    assert (net.schedule, repr(net.schedule)) == (schedule, repr(schedule))
    times = spread_over(t_min, t_max)
    assert bn.score_error(net, STEP, times, points=64).value.max() <= EPS

    far = net.score(np.full((len(times), 1), 1e9), times)[:, 0]
    assert np.abs(far * schedule.noise_scale(times)).max() <= 1.02 * np.sqrt(2 * np.log(2 / EPS**2))


def test_a_file_with_a_bad_schedule_is_refused():
    net = network("betas")
    about = net.about._replace(parameters=net.about.parameters | {"betas": [0.1, 2]})
    with pytest.raises(ValueError, match=r"betas\[1\] is 2"):
        bn.ScoreNetwork.from_graph(net.graph, about)
    with pytest.raises(ValueError, match="records no schedule"):
        bn.ScoreNetwork.from_graph(net.graph, net.about._replace(parameters={}))


def test_a_range_too_wide_for_float64_is_refused():
    with pytest.raises(TooFine, match="t_min and t_max"):
        bn.compact.score(STEP, 1e-3, 1e-6, 1e9, "edm", method="folded")


@pytest.mark.thorough
def test_a_model_s_bands_begin_at_their_own_noise():
    model = bn.fit(np.random.default_rng(0).beta(2, 5, 1000), N=16, support=(0, 1), bands=True)
    assert len(model.starts) > 2
    net = model.network(0.05, t_min=0.2, schedule="flow")
    assert bn.score_error(net, model, np.linspace(0.2, 1, 9), points=64).value.max() <= 0.05


@pytest.mark.parametrize("case", ["cosine", "betas", "shrinking"])
def test_the_scales_networks(case):
    schedule, t_min, t_max = CASES[case]()
    t = np.linspace(t_min, t_max, 2001)
    m, sigma, _ = schedule.scales(t)
    assert np.abs(bn.compact.mean_scale(1e-3, schedule)(t[:, None])[:, 0] - m).max() <= 1e-3
    assert np.abs(bn.compact.noise_scale(1e-3, schedule)(t[:, None])[:, 0] - sigma).max() <= 1e-3


def test_a_lemma_s_network_is_never_taken_for_one_of_another_schedule():
    net = bn.compact.mean_scale(1e-2, "cosine")
    assert target_formula(net) is None
    with pytest.raises(ValueError, match=r"Assumption 2\.5"):
        bn.verify.assert_holds(net)
    with pytest.raises(ValueError, match="finite t_max"):
        bn.compact.noise_scale(1e-2, "edm")


@pytest.mark.thorough
@pytest.mark.parametrize("case", ["flow", "shrinking"])
def test_a_diffused_bspline(case):
    schedule, t_min, t_max = CASES[case]()
    net = bn.compact.diffused_bspline(1, (-1,), 1, 2, 1e-2, t_min, t_max, schedule)
    times = spread_over(t_min, t_max)
    m, sigma, _ = schedule.scales(times)
    x = 0.2 * m + 0.7 * sigma

    def integrands(y):
        z = (x - m * y) / sigma
        return (1 - 2 * abs(y)) * stats.norm.pdf(z) / sigma * np.array([np.ones_like(z), z])

    true, _ = integrate.quad_vec(integrands, -0.5, 0.5, points=[0, 0.2], epsabs=1e-5)
    assert np.abs(net(np.column_stack([x, times])) - true.T).max() <= 1e-2


LITERAL = [
    lambda schedule: bn.paper.mean_scale(0.1, schedule),
    lambda schedule: bn.paper.noise_scale(0.1, schedule),
    lambda schedule: bn.paper.diffused_power(0, 0, 0, 1, 1, 1, 0.1, 0.1, 1, schedule),
    lambda schedule: bn.paper.diffused_bspline(0, (0,), 1, 1, 0.1, 0.1, 1, schedule),
    lambda schedule: bn.paper.score(STEP, 0.1, 0.1, 1, schedule),
]


@pytest.mark.parametrize("build", LITERAL)
@pytest.mark.parametrize(
    ("case", "assumption"),
    [
        ("edm", r"the paper assumes .* m\^2 \+ sigma\^2 = 1"),
        ("flow", r"the paper assumes .* m\^2 \+ sigma\^2 = 1"),
        ("cosine", "Assumption 2.5 needs a bounded beta"),
        ("betas", "Assumption 2.5 needs a smooth beta"),
        ("from zero", "Assumption 2.5 needs beta above a positive constant"),
    ],
)
def test_a_literal_network_names_the_assumption_that_fails(build, case, assumption):
    schedule, _, _ = CASES[case]()
    with pytest.raises(ValueError, match=assumption):
        build(schedule)


def test_literal_networks_take_ddpm_and_the_formula_that_the_refusal_of_cosine_names():
    with pytest.raises(ValueError, match="give its formula") as refusal:
        bn.paper.mean_scale(0.1, "cosine")
    formula = re.search("formula '(.*)'", str(refusal.value))[1]
    t = np.linspace(0, 0.5, 6)
    cosine = bn.Schedule(formula, 0.5)
    np.testing.assert_allclose(cosine.scales(t), bn.Schedule("cosine").scales(t), rtol=1e-14)
    for schedule in (cosine, bn.Schedule("ddpm", 0.5)):
        assert (
            np.abs(bn.paper.mean_scale(0.1, schedule)(t[:, None])[:, 0] - schedule.mean_scale(t)).max() <= 0.1
        )


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--schedule", "flow"], lambda: bn.Schedule("flow")),
        (
            ["--m", "1 - t", "--sigma", "t^2", "--t-max", 1],
            lambda: bn.Schedule.from_scales("1 - t", "t^2", 1),
        ),
        (["--betas", "betas.txt"], lambda: bn.Schedule.from_betas([0.3, 0.6])),
    ],
)
def test_the_score_command(options, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("betas.txt", [0.3, 0.6])
    quick = ["--N", 2, "--degree", 0, "--eps", 0.1, "--t-min", 0.7, "--points", 16, "--json"]
    result = command("score", "uniform", *quick, *options, "--out", "net.npz")
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)
    net = bn.load("net.npz")
    assert (net.schedule, net.t_max) == (expected(), expected().t_max)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "uniform", "--beta", "dpm"], "did you mean 'ddpm'"),
        (["score", "uniform", "--beta", "flow", "--t-max", 2], "past the schedule's last time"),
        (["score", "uniform", "--beta", "edm", "--construction", "paper"], "the paper assumes"),
        (["score", "uniform", "--m", "1"], "needs all of"),
        (["score", "uniform", "--beta", "edm", "--sigma", "t"], "in one way"),
        (["verify", "F.13", "--schedule", "cosine"], "Assumption 2.5"),
        (["verify", "F.9", "--beta", "flow"], "the paper assumes"),
        (["verify", "A.1", "--beta", "edm"], "the paper assumes"),
    ],
)
def test_the_commands_refuse_with_the_cause(arguments, message):
    result = command(*arguments)
    assert result.exit_code == 2
    assert message in " ".join(result.output.split())


def test_a_lemma_s_last_time_follows_a_named_schedule():
    assert command("verify", "F.9", "--beta", "ddpm", "--points", 64).exit_code == 0


@pytest.mark.extras
def test_an_exported_module_keeps_the_schedule(tmp_path):
    torch = pytest.importorskip("torch")
    from bspline_nets.network.to_torch import SparseNetwork

    bn.export(network("flow"), tmp_path / "score.pt")
    module = SparseNetwork.from_state_dict(torch.load(tmp_path / "score.pt", weights_only=True))
    assert bn.score_error(module, STEP, [0.1, 1], points=64).value.max() <= EPS
    with pytest.raises(ValueError, match="leave the schedule out"):
        bn.score_error(module, STEP, 0.1, "ddpm")
