"""Fit a robust regression whose data stays in shards on a Dask cluster.

The derivative travels with this file's source, and each worker compiles it once.
"""

import numpy as np
from dask.distributed import Client, LocalCluster
from scipy.optimize import minimize
from tqdm import tqdm

import srcdiff

TRUTH = np.array([1.5, -2.0, 0.5, 3.0])


def load_shard(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(50_000, len(TRUTH)))
    return x, x @ TRUTH + rng.standard_cauchy(len(x))


@srcdiff.value_and_grad
def loss(w, shard):
    x, y = shard
    return np.mean(np.log1p((x @ w - y) ** 2))


def total(w, client, shards, progress):
    values, gradients = zip(
        *client.gather([client.submit(loss, w, s) for s in shards]), strict=True
    )
    progress.update()
    return sum(values), sum(gradients)


if __name__ == "__main__":
    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, tqdm(desc="Gradients") as progress:
        shards = client.map(load_shard, range(8))
        fit = minimize(total, np.zeros(4), (client, shards, progress), "L-BFGS-B", jac=True)
    print(f"Fitted: {fit.x.round(3)}\nTrue:   {TRUTH}")
