"""What `train --method vi --hidden 32` does, in NumPyro: one fit, and five without a fold for a threshold."""

import sys

import jax
import numpy as np
import numpyro
import pandas as pd
from numpyro import distributions
from numpyro.infer import SVI, Trace_ELBO, autoguide

table = pd.read_csv(sys.argv[1])
y, x = table.pop("label").to_numpy(), ((table - table.mean()) / table.std()).to_numpy(np.float32)


def logits(p, x):
    hidden = jax.nn.relu(x @ p["w0"] * (2 / x.shape[1]) ** 0.5 + p["b0"] / 2)
    return hidden @ p["w1"] * (2 / 32) ** 0.5 + 3 * p["b1"]


def model(x, y):
    shapes = {"w0": (x.shape[1], 32), "b0": (32,), "w1": (32,), "b1": ()}
    p = {name: numpyro.sample(name, distributions.Normal().expand(shape).to_event()) for name, shape in shapes.items()}
    with numpyro.plate("rows", len(x), subsample_size=256) as some:
        numpyro.sample("y", distributions.Bernoulli(logits=logits(p, x[some])), obs=y[some])


for fold in range(6):
    kept, guide = np.arange(len(y)) % 5 != fold, autoguide.AutoNormal(model)
    steps, rows = max(3000, 10 * int(kept.sum()) // 256), jax.device_put((x[kept], y[kept]))
    fit = SVI(model, guide, numpyro.optim.Adam(0.01), Trace_ELBO()).run(
        jax.random.key(0), steps, *rows, progress_bar=False
    )
    draws = guide.sample_posterior(jax.random.key(1), fit.params, sample_shape=(40,))
    jax.vmap(logits, (0, None))(draws, x[~kept]).block_until_ready()
