"""BoTorch picks experiments from a list, one at a time. It needs nothing of plomfx.

Standard input has a pool of ``benchmarks.experiments`` as JSON. Standard output gets the
experiments that were needed, and the CPU-seconds of each.
"""

import json
import sys
import time
import warnings

import torch
from botorch.acquisition import LogExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from gpytorch.mlls import ExactMarginalLogLikelihood


def experiments_needed(inputs, gains, is_best, first, most):
    """Use the default priors, and start each fit from the last one's settings."""
    x, y = torch.tensor(inputs, dtype=torch.double), torch.tensor(gains, dtype=torch.double)
    x = (x - x.amin(0)) / (x.amax(0) - x.amin(0))
    tried, settings = list(first), {}
    while 2 * sum(is_best[i] for i in tried) < sum(is_best) and len(tried) - len(first) < most:
        model = SingleTaskGP(x[tried], y[tried, None])
        model.load_state_dict(settings, strict=False, keep_transforms=False)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        settings = {name: value.detach() for name, value in model.named_parameters()}
        with torch.no_grad():
            best = model.posterior(x[tried]).mean.max()
            scores = LogExpectedImprovement(model, best)(x[:, None])
        scores[tried] = -torch.inf
        tried.append(int(scores.argmax()))
    return len(tried) - len(first)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    pool, start = json.load(sys.stdin), time.process_time()
    count = experiments_needed(**pool)
    print(json.dumps([count, (time.process_time() - start) / max(count, 1)]))
