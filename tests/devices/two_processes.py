"""One of two processes that share a mesh: `python two_processes.py PORT NUMBER`."""

import sys

import jax
import numpy as np
from jax import lax
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import tensorlab as tl

address, number = f"127.0.0.1:{sys.argv[1]}", int(sys.argv[2])
jax.config.update("jax_cpu_collectives_implementation", "gloo")
jax.distributed.initialize(
    address,
    2,
    number,
    cluster_detection_method="deactivate",
    coordinator_bind_address=address,
    initialization_timeout=90,
)
assert (jax.device_count(), jax.local_device_count()) == (4, 2)

mesh = jax.make_mesh((4,), ("batch",), (AxisType.Auto,))
whole, weights = np.arange(32, dtype=np.float32).reshape(8, 4) / 8, np.ones(4, np.float32)
rows = jax.make_array_from_process_local_data(NamedSharding(mesh, P("batch")), whole[4 * number : 4 * number + 4])


@jax.shard_map(mesh=mesh, in_specs=(P(), P("batch")), out_specs=(P(), P("batch")))
def loss(w, x):
    return lax.psum(((x @ w) ** 2).sum(), "batch"), lax.ppermute(x, "batch", [(i, (i + 1) % 4) for i in range(4)])


module = tl.parse(str(tl.from_jax(loss, weights, rows)))
for x in rows, whole:
    total, rolled = tl.run(module, weights, x)
    np.testing.assert_allclose(total, ((whole @ weights) ** 2).sum(), rtol=1e-5)
    for shard in rolled.addressable_shards:
        np.testing.assert_array_equal(shard.data, np.roll(whole, 2, 0)[shard.index])

slope = jax.jit(jax.grad(lambda w, x: tl.to_jax(module)(w, x)[0]))(weights, rows)
np.testing.assert_allclose(slope, 2 * whole.T @ whole @ weights, rtol=1e-5)
np.testing.assert_allclose(tl.run(module, weights, whole, backend="reference")[0], total, rtol=1e-5)
jax.distributed.shutdown()
