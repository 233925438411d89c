"""The real schedulers of diffusers, and loops that are written in torch."""

import copy
import math
import pickle
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

import bspline_nets as bn
from bspline_nets.sampling.orders import schedulers

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")

MODES = bn.GaussianMixture([1, 2], [-0.6, 0.4], [0.01, 0.04])
KARRAS = {"use_karras_sigmas": True}


def scheduler(name, **settings):
    return getattr(diffusers, f"{name}Scheduler")(**settings)


@pytest.mark.parametrize(
    ("name", "settings", "order"), [("DDIM", {"clip_sample": False}, 1), ("DPMSolverMultistep", KARRAS, 2)]
)
def test_the_orders_and_that_the_scheduler_is_unchanged(name, settings, order):
    given = scheduler(name, **settings)
    before = pickle.dumps({key: np.asarray(value).tolist() for key, value in vars(given).items()})
    assert bn.convergence(given, MODES, [50, 100, 200]).order == pytest.approx(order, abs=0.15)
    assert pickle.dumps({key: np.asarray(value).tolist() for key, value in vars(given).items()}) == before


@pytest.mark.parametrize(
    ("name", "settings", "options"),
    [
        (
            "DDIM",
            {
                "prediction_type": "v_prediction",
                "rescale_betas_zero_snr": True,
                "timestep_spacing": "trailing",
            },
            {},
        ),
        ("DDIM", {"prediction_type": "sample", "set_alpha_to_one": False, "steps_offset": 1}, {"eta": 0.5}),
        ("PNDM", {}, {}),
        ("DEISMultistep", {}, {}),
        ("DPMSolverSinglestep", {"lower_order_final": True, **KARRAS}, {}),
        ("UniPCMultistep", {"use_flow_sigmas": True, "prediction_type": "flow_prediction"}, {}),
        ("EulerDiscrete", {"prediction_type": "v_prediction"}, {}),
        ("EulerAncestralDiscrete", {}, {}),
        ("HeunDiscrete", {"prediction_type": "sample"}, {}),
        ("LMSDiscrete", {}, {}),
        ("EDMEuler", {"sigma_data": 0.7}, {}),
        ("EDMDPMSolverMultistep", {"prediction_type": "v_prediction"}, {}),
        ("FlowMatchEulerDiscrete", {"use_dynamic_shifting": True}, {"mu": 1.0}),
        ("FlowMatchHeunDiscrete", {}, {}),
    ],
)
@pytest.mark.slow
def test_every_kind_converges(name, settings, options):
    result = bn.convergence(scheduler(name, **settings), MODES, [20, 100], options=options)
    assert "draws" not in result.method
    assert result.error[1] < min(result.error[0] / 3, 0.02) and result.total[1] < 0.02


@pytest.mark.parametrize("name", schedulers._FAMILIES)
def test_the_noise_of_a_scheduler_s_points_is_what_the_scheduler_itself_adds(name):
    given = getattr(diffusers, name)()
    given.set_timesteps(10)
    levels = schedulers._levels(given, schedulers._family(given))
    data = torch.tensor([[1.0, 0.0]])  # So the noisy point is (m, sigma).
    noise = torch.tensor([[0.0, 1.0]])
    for call, timestep in enumerate(given.timesteps[:, None]):
        resumed = copy.deepcopy(given)
        if hasattr(resumed, "set_begin_index"):
            resumed.set_begin_index(call)
        if hasattr(resumed, "add_noise"):
            noisy = resumed.add_noise(data, noise, timestep)
        else:
            noisy = resumed.scale_noise(data, timestep, noise)
        m, sigma, _ = levels.rows(slice(call, call + 1))
        np.testing.assert_allclose(np.append(m, sigma), noisy[0], rtol=1e-5, atol=1e-6)


def test_ddpm_with_its_default_clip_agrees_with_a_pipeline_s_draws():
    wide = bn.GaussianMixture([1, 2], [-1, 0.6], [0.05, 0.1])
    given = scheduler("DDPM")
    result = bn.convergence(given, wide, [10])
    assert "Gaussian step" in result.method and "set clip_sample=False" in result.notes[1]

    given.set_timesteps(10)
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(100_000, 1, generator=generator)
    for t in given.timesteps:
        noise = wide.predict(x.numpy(), -math.log(given.alphas_cumprod[t]) / 2, quantity="noise")
        x = given.step(torch.from_numpy(noise), t, x, generator=generator).prev_sample
    drawn = stats.wasserstein_distance(x[:, 0], wide.sample(400_000, rng=1)[:, 0])
    assert result.total[0] == pytest.approx(drawn, abs=0.005)


def test_a_loop_in_torch_gives_what_its_twin_in_numpy_does():
    def in_torch(model, x, times):
        x = x.float()
        for t, end in pairwise(times.float()):
            kept = (end / t) ** 2
            x = torch.lerp(model(x, t * x.new_ones(len(x))), x, kept) + end * (
                1 - kept
            ).sqrt() * torch.randn_like(x)
        return x

    def in_numpy(model, x, times, rng):
        for t, end in pairwise(times):
            kept = (end / t) ** 2
            x = kept * x + (1 - kept) * model(x, t) + end * np.sqrt(1 - kept) * rng.standard_normal(x.shape)
        return x

    single, double = (
        bn.convergence(loop, MODES, [20], schedule="edm", quantity="x0") for loop in (in_torch, in_numpy)
    )
    assert single.method == double.method
    assert single.error[0] == pytest.approx(double.error[0], rel=1e-3)
    assert single.floor[0] > double.floor[0] + np.finfo(np.float32).eps


@pytest.mark.parametrize(
    ("name", "settings", "arguments", "message"),
    [
        ("LCM", {}, {}, "write its loop"),
        ("DDPM", {"variance_type": "learned"}, {}, "learned variance"),
        ("FlowMatchEulerDiscrete", {"invert_sigmas": True}, {}, "invert_sigmas"),
        ("DPMSolverMultistep", {"prediction_type": "flow_prediction"}, {}, "does not suit"),
        ("EulerDiscrete", {"interpolation_type": "log_linear"}, {}, "does not reach"),
        ("DDIM", {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}, {}, "breaks down"),
        ("DDIM", {}, {"schedule": "ddpm"}, "leave schedule out"),
        ("DDIM", {}, {"options": {"etta": 1}}, "takes etta"),
    ],
)
def test_refusals(name, settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        bn.convergence(scheduler(name, **settings), MODES, [10], **arguments)
