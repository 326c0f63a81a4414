"""A gradient summed over shards of data, on a cluster of processes."""

import numpy as np
import pytest
from distributed import Client, LocalCluster

import srcdiff
from interop import models

pytestmark = pytest.mark.frameworks
#: A notebook's cell: its text is in no file, so a worker has only what the pickle brings.
CELL = """\
def penalty(w):
    return STRENGTH * (w @ w)


loss = lambda w, shard: ((shard[0] @ w - shard[1]) ** 2).sum() + penalty(w)
"""


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def compiled_names():
    import linecache

    return [name for name in linecache.cache if name.startswith("<grad_lambda")]


def test_importable_function(client):
    w, shards = np.ones(3), models.shards()
    parts = [client.submit(srcdiff.grad(models.misfit), w, *shard) for shard in shards]
    expected = sum(models.misfit_gradient(w, *shard) for shard in shards)
    np.testing.assert_allclose(client.submit(sum, parts).result(), expected)


def test_notebook_function_compiles_once_in_each_worker(client):
    from IPython.core.compilerop import CachingCompiler

    namespace, shards = {"__name__": "__main__"}, models.shards()
    exec(compile(CELL, CachingCompiler().cache(CELL), "exec"), namespace)
    gradient, placed = srcdiff.grad(namespace["loss"]), client.scatter(shards)
    for step in range(3):
        w, namespace["STRENGTH"] = np.full(3, step + 1.0), 0.5 * step
        parts = [client.submit(gradient, w, shard) for shard in placed]
        expected = sum(models.misfit_gradient(w, *shard) + step * w for shard in shards)
        np.testing.assert_allclose(sum(client.gather(parts)), expected)
    assert [len(names) for names in client.run(compiled_names).values()] == [1, 1]
