"""Drive the schedulers of diffusers with an exact model, and recover the order that each method is designed to have."""

import diffusers
import numpy as np
import torch

import bspline_nets as bn

TOLERANCE = 0.15
STEPS = (50, 100, 200)
# With Karras's noise levels, the last one above 0 stays put as the steps grow in number. An order needs that.
KARRAS = {"use_karras_sigmas": True}
CASES = {
    "DDIM": (diffusers.DDIMScheduler(clip_sample=False), 1),
    "Euler": (diffusers.EulerDiscreteScheduler(**KARRAS), 1),
    "Euler ancestral": (diffusers.EulerAncestralDiscreteScheduler(), None),
    "DPM-Solver++, multistep": (diffusers.DPMSolverMultistepScheduler(**KARRAS), 2),
    "DPM-Solver++, multistep, default levels": (diffusers.DPMSolverMultistepScheduler(), None),
    "DPM-Solver++, singlestep": (diffusers.DPMSolverSinglestepScheduler(lower_order_final=True, **KARRAS), 2),
    "DEIS": (diffusers.DEISMultistepScheduler(**KARRAS), 2),
    "Heun": (diffusers.HeunDiscreteScheduler(**KARRAS), 2),
    "UniPC": (diffusers.UniPCMultistepScheduler(**KARRAS), 3),
    "EDM Euler": (diffusers.EDMEulerScheduler(), 1),
    "EDM DPM-Solver++": (diffusers.EDMDPMSolverMultistepScheduler(), 2),
    "flow matching, Euler": (diffusers.FlowMatchEulerDiscreteScheduler(), 1),
    "flow matching, Heun": (diffusers.FlowMatchHeunDiscreteScheduler(), 2),
}

DENSITY = bn.GaussianMixture([1, 2], means=[-0.6, 0.4], variances=[0.01, 0.04])


def told_whole_timesteps(model, x, times):
    """Run DPM-Solver++ as a pipeline does, which tells the model the whole timestep nearest to each noise level."""
    scheduler = diffusers.DPMSolverMultistepScheduler(final_sigmas_type="sigma_min", **KARRAS)
    scheduler.set_timesteps(len(times) - 1)
    x = torch.as_tensor(x)
    for timestep in scheduler.timesteps:
        x = scheduler.step(model(x, timestep + 1), timestep, x).prev_sample
    return x


def print_row(name, nominal, result):
    measured = "none clear" if result.order is None else f"{result.order:.2f}"
    print(f"| {name} | {nominal or '-'} | {measured} | {result.error[-1]:.1e} | {result.total[-1]:.1e} |")


print(
    f"| Scheduler | Nominal order | Measured order | Error at {STEPS[-1]} steps | Total |\n"
    + "|---" * 5
    + "|"
)
holds = True
for name, (scheduler, nominal) in CASES.items():
    result = bn.convergence(scheduler, DENSITY, STEPS)
    print_row(name, nominal, result)
    if nominal:
        holds &= result.order is not None and abs(result.order - nominal) <= TOLERANCE

betas = diffusers.DPMSolverMultistepScheduler().betas.numpy()
process = {
    "schedule": bn.Schedule.from_betas(betas),
    "spacing": lambda steps: np.linspace(len(betas), 1, steps + 1),
}
rounded = bn.convergence(told_whole_timesteps, DENSITY, STEPS, quantity="noise", **process)
print_row("DPM-Solver++, multistep, told whole timesteps", None, rounded)

print("pass" if holds else "fail")
raise SystemExit(int(not holds))
