"""Named, discrete and typed schedules, against their papers' formulas in mpmath and against diffusers."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, strategies as st

from bspline_nets import Schedule
from bspline_nets.diffusion.processes.pairs.process import ScaleFormulas
from bspline_nets.diffusion.times import schedule_until

LINEAR_BETAS = np.linspace(1e-4, 0.02, 1000)


def preserving(m):
    return m, lambda t: mp.sqrt(1 - m(t) ** 2)


def cosine(t):  # Nichol and Dhariwal's f(t) is its square.
    s = mp.mpf(8) / 1000
    return mp.cospi((t + s) / (1 + s) / 2)


def song(t):  # the mean of the VP SDE, with rates from 0.1 to 20
    return mp.exp(-(t**2) * (20 - mp.mpf("0.1")) / 4 - t * mp.mpf("0.1") / 2)


# A name, a beta or a pair of formulas, with m and sigma written independently. Each lasts at least until t = 1.
TRUTHS = {
    "ddpm": preserving(song),
    "cosine": preserving(lambda t: cosine(t) / cosine(0)),
    "edm": (lambda t: mp.mpf(1), lambda t: t),
    "flow": (lambda t: 1 - t, lambda t: t),
    "t": preserving(lambda t: mp.exp(-(t**2) / 2)),
    "1 - cos(t)": preserving(lambda t: mp.exp(mp.sin(t) - t)),
    ("exp(-t)", "sqrt(1 - exp(-2*t))"): preserving(lambda t: mp.exp(-t)),
    ("cos(pi*t/2)", "sqrt(1 - cos(pi*t/2)^2)"): preserving(lambda t: mp.cospi(t / 2)),
    ("1 - t", "sqrt(t)"): (lambda t: 1 - t, mp.sqrt),
    ("1 + t", "(1 + t)*sqrt(exp(t) - 1 - t)"): (
        lambda t: 1 + t,
        lambda t: (1 + t) * mp.sqrt(mp.expm1(t) - t),
    ),
    ("1", "max(t, 3*t - 0.6)"): (lambda t: mp.mpf(1), lambda t: max(t, 3 * t - mp.mpf("0.6"))),
}
DISTANCES = np.geomspace(1e-12, 0.4, 9)
TIMES = np.concatenate([DISTANCES, 1 - DISTANCES[::-1]])

each_schedule = pytest.mark.parametrize("given_as", TRUTHS, ids=str)


@cache
def made(given_as):
    return Schedule(given_as, 1) if isinstance(given_as, str) else Schedule.from_scales(*given_as, t_max=1)


def exactly(f, times):
    with mp.workdps(120):
        return [float(f(mp.mpf(t))) for t in times]


@each_schedule
def test_every_quantity_keeps_its_relative_accuracy_at_both_ends(given_as):
    schedule = made(given_as)
    m, sigma = TRUTHS[given_as]
    truths = [
        m,
        sigma,
        lambda t: 1 - m(t),
        lambda t: mp.diff(m, t),
        lambda t: mp.diff(lambda s: sigma(s) ** 2, t),
    ]
    found = [*schedule.scales(TIMES), *schedule.rates(TIMES)]
    np.testing.assert_allclose(found, [exactly(f, TIMES) for f in truths], rtol=4e-15)
    log_tau = exactly(lambda t: mp.log(sigma(t) / m(t)), TIMES)
    np.testing.assert_allclose(schedule.log_tau(TIMES), log_tau, rtol=1e-15, atol=1e-15)


@each_schedule
def test_log_tau_leads_back_to_the_time_and_the_scales(given_as):
    schedule = made(given_as)
    log_tau = schedule.log_tau(TIMES)
    np.testing.assert_allclose([schedule.time_of(value) for value in log_tau], TIMES, rtol=1e-13)
    np.testing.assert_allclose(schedule.scales_at(log_tau), schedule.scales(TIMES), rtol=1e-13)
    assert (schedule.time_of(-math.inf), schedule.time_of(math.inf)) == (0, 1)


@each_schedule
def test_scales_exist_at_any_ratio(given_as):
    log_tau = np.array([[-100, -50], [40, 100]])
    np.testing.assert_allclose(np.log(made(given_as).scales_at(log_tau).tau), log_tau, rtol=1e-14)


@each_schedule
@given(first=st.floats(0.01, 0.99), share=st.floats(0, 1))
def test_two_steps_make_one(given_as, first, share):
    schedule = made(given_as)
    t = min(first + share * (1 - first), 1)
    start = schedule.scales(first)
    step = schedule.scales(t, since=first)
    whole = schedule.scales(t)
    assert step.m * start.m == pytest.approx(whole.m, rel=1e-13, abs=0)
    assert math.hypot(step.m * start.sigma, step.sigma) == pytest.approx(whole.sigma, rel=1e-13)
    assert step.m + step.fall == pytest.approx(1, rel=1e-13)


@each_schedule
def test_the_start_is_the_data_and_shapes_are_kept(given_as):
    schedule = made(given_as)
    assert (*schedule.scales(0), schedule.log_tau(0)) == (1, 0, 0, -math.inf)
    for field in [*schedule.scales([[0.5, math.nan]]), *schedule.rates([[0.5, math.nan]])]:
        assert np.isnan(field).tolist() == [[False, True]]
    assert schedule.scales([]).m.shape == schedule.scales_at([]).m.shape == (0,)
    assert isinstance(schedule.rates(np.float32(0.5)).m, float)


@pytest.mark.parametrize(
    "schedule",
    [
        lambda: Schedule("cosine"),
        lambda: Schedule("flow"),
        lambda: made(("cos(pi*t/2)", "sqrt(1 - cos(pi*t/2)^2)")),
        # Float64 has none of these three last times. It rounds the first up, and the others down.
        lambda: Schedule.from_scales("sqrt(1 - 10*t)", "t", t_max=0.1),
        lambda: Schedule.from_scales("1 - 3*t", "t", t_max=1 / 3),
        lambda: Schedule.from_scales("cos(t)", "sin(t)", t_max=math.pi / 2),
    ],
)
def test_m_ends_at_exactly_zero(schedule):
    schedule = schedule()
    m, sigma, fall = schedule.scales(schedule.t_max)
    assert (m, fall, schedule.log_tau(schedule.t_max)) == (0, 1, math.inf)
    assert sigma > 0
    assert schedule.rates(schedule.t_max).m < -0.9
    with pytest.raises(ValueError, match="m is 0 at since"):
        schedule.scales(schedule.t_max, since=schedule.t_max)


def test_rates_at_the_ends_are_limits():
    assert np.array(made(("1 - t", "sqrt(t)")).rates([0, 1])).tolist() == [[-1, -1], [1, 1]]
    steep = Schedule.from_scales("sqrt(1 - t)", "t^(1/4)", t_max=1)
    assert np.array(steep.rates([0, 1])).tolist() == [[-0.5, -math.inf], [math.inf, 0.5]]
    assert Schedule("t", 1).rates(0) == (0, 0)


def test_scales_at_the_ends_are_right_however_slowly_they_are_approached():
    assert Schedule.from_scales(1, "t^0.001", 1).noise_scale(0) == 0
    assert Schedule.from_scales(1, "0.01 + t^0.02", 1).noise_scale(0) == 0.01
    assert Schedule.from_scales(1, "exp(-1/t)", 1).noise_scale(0) == 0


def test_the_last_time_may_be_rounded_to_float32():
    schedule = Schedule.from_scales("1 - t/0.3", "t", 0.3)
    assert schedule.mean_scale(np.float32([0, 0.3])).tolist() == [1, 0]
    with pytest.raises(ValueError, match="outside"):
        schedule.scales(0.3 + 1e-9)


def test_log_tau_stays_finite_where_a_formula_underflows():
    for t_max in (1000, math.inf):
        schedule = Schedule.from_scales("exp(-t)", "sqrt(1 - exp(-2*t))", t_max)
        assert schedule.log_tau([900, 1000]) == pytest.approx([900, 1000], rel=1e-15)
        assert schedule.time_of(950) == pytest.approx(950, rel=1e-14)
    with pytest.raises(ValueError, match="no value at t = inf"):
        schedule.scales(math.inf)


def test_a_schedule_may_start_with_noise():
    exploding = Schedule.from_scales(m=1, sigma="0.01 * 5000^t", t_max=1)
    assert exploding.noise_scale([0, 0.5, 1]) == pytest.approx([0.01, 0.5**0.5, 50], rel=1e-15)
    assert exploding.time_of(math.log(0.001)) == 0
    assert exploding.scales_at(math.log(0.001)).tau == pytest.approx(0.001, rel=1e-14)


def test_a_narrow_rise_and_a_pause_are_followed():
    sudden = Schedule.from_scales(1, "t*(2 + tanh((t - 0.3)/1e-7))", t_max=1)
    t = 0.3 + np.linspace(-1e-6, 1e-6, 21)
    true = exactly(lambda t: t * (2 + mp.tanh((t - mp.mpf("0.3")) * 10**7)), t)
    np.testing.assert_allclose(sudden.noise_scale(t), true, rtol=1e-15)

    paused = Schedule.from_scales(1, "(t - 0.3)^3 + 0.027", t_max=1)
    assert paused.time_of(math.log(0.027)) == pytest.approx(0.3, abs=1e-5)


def test_values_depend_on_neither_the_order_nor_the_threads():
    t = np.random.default_rng(0).uniform(0.1, 0.9, (8, 50))
    at_once, in_threads = (ScaleFormulas("cos(t)", "tanh(t)", 1.0) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(in_threads.log_tau, t))
    np.testing.assert_array_equal(found, at_once.log_tau(t))


@pytest.mark.parametrize(
    ("m", "sigma", "t_max", "message"),
    [
        ("t", "1 - t", 1, "sigma / m must increase with t, but it does not just after t = 0"),
        (1, 1, 1, "must increase"),
        (1, "min(t, 0.5)", 1, "must increase with t, but it does not at t = 0.5"),
        (1, "sin(t)", math.inf, "must increase with t, but it does not at t = 1.[6-9]"),
        (1, "t - 1e-8*exp(-((t - 0.3)/1e-9)^2)", 1, "must increase with t, but it does not at t = 0.29999"),
        ("1 - t", "t", math.inf, "m falls to 0 at t = 1; give a t_max"),
        ("(1 - t/3)^2", "t", 5, "m falls to 0 at t = 3"),
        (1, "tan(t)", 2, "stops being positive and finite at t = 1.5707"),
        (1, "t/(1 - t)", 1, "sigma is inf at the last time"),
        (1, "t + (t > 0.3)", 1, "jumps at t = 0.3"),
        (1, "-t", 1, "sigma is negative"),
        (1, "sqrt(t - 1)", 2, "0 or undefined just after t = 0"),
        (2, "t", 1, "m must be 1, but it is 2; divide both"),
        (1, "x", 1, "unknown name"),
        (1, "t", 0, "t_max must be positive"),
    ],
)
def test_formulas_that_make_no_process_are_refused(m, sigma, t_max, message):
    with pytest.raises(ValueError, match=message):
        Schedule.from_scales(m, sigma, t_max)


betas_of_any_size = st.lists(st.floats(-12, -1e-3).map(lambda power: 10**power), min_size=1, max_size=12)


@given(betas=betas_of_any_size)
def test_discrete_betas_are_met_at_whole_times_and_joined_smoothly(betas):
    schedule = Schedule.from_betas(betas)
    n = len(betas)
    with mp.workdps(50):
        products = np.cumprod([1 - mp.mpf(beta) for beta in betas])
        true = [[float(mp.sqrt(each)), float(mp.sqrt(1 - each))] for each in products]
    np.testing.assert_allclose(np.transpose(schedule.scales(np.arange(1, n + 1))[:2]), true, rtol=1e-13)

    assert (schedule.beta(np.linspace(0, n, 40 * n + 1)) > -1e-15 * max(betas)).all()
    inner = np.arange(1.0, n)
    np.testing.assert_allclose(schedule.beta(np.nextafter(inner, 0)), schedule.beta(inner), atol=1e-13)
    # Simpson's rule is exact for each step's rate, which is a parabola.
    t = np.arange(n) + np.array([[0], [0.35], [0.7]])
    gained = schedule.integral(t[2]) - schedule.integral(t[0])
    np.testing.assert_allclose([1, 4, 1] @ schedule.beta(t) * 0.7 / 6, gained, rtol=1e-12, atol=1e-13)
    log_tau = schedule.log_tau(t[1])
    np.testing.assert_allclose(
        schedule.log_tau([schedule.time_of(each) for each in log_tau]), log_tau, atol=1e-13
    )


@pytest.mark.parametrize(
    ("betas", "message"),
    [
        (np.append(LINEAR_BETAS, 1.5), r"in \(0, 1\), but betas\[1000\] is 1.5"),
        (np.append(0, LINEAR_BETAS), r"betas\[0\] is 0; such a step adds no noise"),
        ([0.1, math.nan], r"betas\[1\] is nan"),
        ([0.1, 1, 0.1], r"betas\[1\] is 1; each is the share"),
        ([0.1, 1], "zero signal-to-noise ratio"),
        ([], r"shape \(0,\)"),
        (np.full((30, 30), 0.1), r"shape \(30, 30\)"),
        ("ddpm", "real numbers"),
    ],
)
def test_bad_betas_are_refused_briefly(betas, message):
    with pytest.raises(ValueError, match=message) as refusal:
        Schedule.from_betas(betas)
    assert len(str(refusal.value)) < 200


def test_names():
    assert Schedule(" EDM ") == Schedule("edm") != Schedule("edm", t_max=80)
    assert schedule_until("cosine", 0.5).t_max == 1
    assert Schedule("pi").beta(0) == math.pi
    with pytest.raises(ValueError, match="no schedule is named 'cosin'; did you mean 'cosine'"):
        Schedule("cosin")
    with pytest.raises(ValueError, match=r"named 'flow-matching'; .*one of ddpm, cosine, edm, flow"):
        Schedule("flow-matching")
    with pytest.raises(ValueError, match="'flow' ends at t = 1, but t_max is 2"):
        Schedule("flow", t_max=2)
    with pytest.raises(TypeError, match=r"got ndarray; for an array of betas, use Schedule.from_betas$"):
        Schedule(LINEAR_BETAS)
    with pytest.raises(TypeError, match="sigma must be a number or a formula"):
        Schedule.from_scales(1, np.sqrt)


def test_what_a_schedule_lacks_is_named():
    with pytest.raises(ValueError, match=r"t = 1.5 is outside \[0, 1.0\], the range of Schedule\('flow'\)"):
        Schedule("flow").rates([0.5, 1.5])
    with pytest.raises(ValueError, match="before since"):
        Schedule("flow").scales(0.1, since=0.2)
    with pytest.raises(ValueError, match="has no beta"):
        Schedule("edm").beta(1)
    with pytest.raises(ValueError, match="no formula for beta"):
        Schedule("cosine").bounds(0, 1)
    with pytest.raises(ValueError, match=r"one number, but it has shape \(2,\)"):
        Schedule("edm").time_of([0, 1])
    with pytest.raises(ValueError, match="NaN"):
        Schedule("edm").time_of(math.nan)


def test_schedules_are_values():
    expected = {
        "Schedule('ddpm')": Schedule("ddpm"),
        "Schedule('ddpm', t_max=0.5)": Schedule("ddpm", 0.5),
        "Schedule('edm')": Schedule("edm"),
        "Schedule('flow')": Schedule("flow"),
        "Schedule.from_scales(m='1 - t', sigma='sqrt(t)', t_max=1.0)": made(("1 - t", "sqrt(t)")),
        "Schedule.from_betas(<1000 from 0.0001 to 0.02>)": Schedule.from_betas(LINEAR_BETAS),
        "Schedule.from_betas(<999 from 0.0001 to 0.02>)": Schedule.from_betas(LINEAR_BETAS[:-1]),
    }
    copies = pickle.loads(pickle.dumps(list(expected.values())))
    assert {repr(copy): copy for copy in copies} == expected
    assert len({*copies, *expected.values()}) == len(expected)
    assert Schedule.from_scales("-t + 1", "t^0.5", 1) == made(("1 - t", "sqrt(t)"))

    betas = LINEAR_BETAS.copy()
    schedule = Schedule.from_betas(betas)
    betas[:] = 0.5
    assert schedule == Schedule.from_betas(LINEAR_BETAS.tolist())


@pytest.fixture
def diffusers():
    return pytest.importorskip("diffusers")


@pytest.mark.extras
@pytest.mark.parametrize("kind", ["linear", "scaled_linear", "squaredcos_cap_v2", "sigmoid"])
def test_from_betas_has_diffusers_table(diffusers, kind):
    scheduler = diffusers.DDPMScheduler(beta_schedule=kind)
    m = Schedule.from_betas(scheduler.betas).mean_scale(np.arange(1, 1001))
    np.testing.assert_allclose(m**2, scheduler.alphas_cumprod, rtol=3e-6)  # theirs is a product in float32
    assert Schedule.from_betas(scheduler.betas.clone().requires_grad_()) == Schedule.from_betas(
        scheduler.betas
    )


@pytest.mark.extras
def test_ddpm_is_the_limit_of_diffusers_linear_table(diffusers):
    def gap(n):
        table = diffusers.DDPMScheduler(n, beta_start=0.1 / n, beta_end=20 / n).alphas_cumprod.numpy()
        return np.abs(Schedule("ddpm").mean_scale(np.arange(1, n + 1) / n) - np.sqrt(table)).max()

    assert gap(1000) < 1e-3
    assert gap(1000) / gap(4000) == pytest.approx(4, rel=0.02)


@pytest.mark.extras
def test_cosine_has_diffusers_table(diffusers):
    table = diffusers.DDPMScheduler(beta_schedule="squaredcos_cap_v2").alphas_cumprod
    m = Schedule("cosine").mean_scale(np.arange(1, 1001) / 1000)
    np.testing.assert_allclose(m[:-1] ** 2, table[:-1], rtol=3e-6)  # They cut the last beta from 1 to 0.999.


@pytest.mark.extras
@pytest.mark.parametrize("name", ["edm", "flow"])
def test_edm_and_flow_add_noise_as_diffusers_does(diffusers, name):
    torch = pytest.importorskip("torch")
    scheduler = (
        diffusers.EDMEulerScheduler() if name == "edm" else diffusers.FlowMatchEulerDiscreteScheduler()
    )
    scheduler.set_timesteps(20)
    steps = scheduler.timesteps
    one = torch.ones(20)

    def noisy(x, z):
        return scheduler.add_noise(x, z, steps) if name == "edm" else scheduler.scale_noise(x, steps, z)

    # EDM's timestep is log(t) / 4, and flow matching's is 1000 t.
    t = np.exp(4 * steps.double().numpy()) if name == "edm" else steps.double().numpy() / 1000
    m, sigma, _ = Schedule(name).scales(t)
    np.testing.assert_allclose(m, noisy(one, 0 * one), atol=1e-6)
    np.testing.assert_allclose(sigma, noisy(0 * one, one), rtol=2e-6)


@pytest.mark.extras
def test_the_remedy_for_zero_terminal_snr_works(diffusers):
    scheduler = diffusers.DDPMScheduler(rescale_betas_zero_snr=True)
    with pytest.raises(ValueError, match=r"betas\[999\] is 1; .*pass betas.clip\(max=0.999999\)"):
        Schedule.from_betas(scheduler.betas)
    m = Schedule.from_betas(scheduler.betas.clip(max=0.999999)).mean_scale(np.arange(1, 1001))
    np.testing.assert_allclose(m, scheduler.alphas_cumprod.sqrt(), rtol=3e-6, atol=1e-6)
