"""BoTorch's noisy constrained expected improvement, on a problem of ``benchmarks.problems``."""

import warnings

import numpy as np
import torch
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.acquisition.objective import GenericMCObjective
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.sampling import SobolQMCNormalSampler
from gpytorch.mlls import ExactMarginalLogLikelihood
from scipy import special

#: The first batch and the later ones. plomfx's are 30 and 15.
FIRST, BATCH = 30, 30


def noisy_expected_improvement(problem, budget, seed):
    """Return the design with the best posterior mean among those 95 % likely to be feasible."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng, box = (
        np.random.default_rng(seed),
        torch.tensor([[0.0], [1.0]]).double().repeat(1, problem.size),
    )

    def observe(designs):
        return torch.tensor(
            [list(problem(dict(enumerate(x)), rng).values()) for x in designs.numpy()]
        )

    x = torch.quasirandom.SobolEngine(problem.size, True, seed).draw(FIRST).double()
    y = observe(x)
    while True:
        model = SingleTaskGP(x, y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        # A limit on a chance is one on the mean, shifted by the noise that the model has fitted.
        noise = (model.likelihood.noise[1].sqrt() * model.outcome_transform.stdvs[0, 1]).item()
        limit = noise * special.ndtri(problem.chance) if problem.chance else 0.0
        if len(x) >= budget:
            break
        acquisition = qLogNoisyExpectedImprovement(
            model,
            x,
            sampler=SobolQMCNormalSampler(torch.Size([64])),
            objective=GenericMCObjective(lambda values, X=None: -values[..., 0]),
            constraints=[lambda values, limit=limit: values[..., 1] - limit],
        )
        count = min(BATCH, budget - len(x))
        new = optimize_acqf(
            acquisition,
            box,
            count,
            2,
            64,
            options={"maxiter": 50},
            retry_on_optimization_warning=False,
        )[0]
        x, y = torch.cat([x, new]), torch.cat([y, observe(new)])
    candidates = x
    for radius in (0.1, 0.05, 0.02, 0.01, 0):
        with torch.no_grad():
            posterior = model.posterior(candidates[:, None])
        mean, deviation = posterior.mean[:, 0], posterior.variance[:, 0].sqrt()
        excess = (mean[:, 1] + 1.645 * deviation[:, 1] - limit).clamp(min=0)
        best = candidates[(mean[:, 0] + 1e6 * excess).argmin()]
        candidates = torch.cat(
            [best[None], (best + radius * torch.randn(500, problem.size)).clamp(0, 1)]
        )
    return best.numpy()
