"""The slides: DDPM score matching is as efficient as maximum likelihood, and its density estimate is close."""

import numpy as np

import bspline_nets as bn


def family(theta: np.ndarray) -> bn.GaussianMixture:
    return bn.GaussianMixture([theta[0], 1 - theta[0]], means=[-3, 3])


x = np.linspace(-10, 10, 401)[:, None]
variances = {
    m: bn.asymptotic_covariance(family, [0.3], x, m, 5, family([0.3]).pdf(x))[0, 0]
    for m in ("mle", "ddpm", "ism")
}
ddpm, ism = (variances[method] / variances["mle"] for method in ("ddpm", "ism"))
print(f"asymptotic variance of the weight, over maximum likelihood's: DDPM {ddpm:.3f}, implicit {ism:.1f}")

truth = bn.SplineDensity.from_function("bimodal", N=128)
held_out = truth.sample(200, rng=0)
for n in (10**3, 10**5):
    model = bn.fit(truth.sample(n, rng=n), support=[(-1, 1)])
    gap = np.abs(bn.log_likelihood(model, held_out) - truth.logpdf(held_out)).mean()
    print(f"n = {n}: E|log(p_hat / p)| = {gap:.2g} for the DDPM density estimator")

holds = abs(ddpm - 1) < 0.005 and abs(ism - 129) < 2
print("pass" if holds else "fail")
raise SystemExit(int(not holds))
