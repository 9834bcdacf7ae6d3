"""The dialect itself."""

from tensorlab.ir import Dialect

sdy = Dialect(
    "sdy",
    """How arrays and work are spread over a mesh of devices.

    `tl.from_jax` imports a mesh as `sdy.mesh`, and an argument's `NamedSharding` as its `sdy.sharding` attribute.
    `with_sharding_constraint`, `reshard` and the types of explicit axes become `sdy.sharding_constraint`. `shard_map`
    and `pmap` become `sdy.manual_computation`, whose body is what one device does.

    In that body, `psum`, `pmean`, `pmax` and `pmin` become `stablehlo.all_reduce`. `all_gather`, `psum_scatter`,
    `all_to_all` and `ppermute` become StableHLO's `all_gather`, `reduce_scatter`, `all_to_all` and
    `collective_permute`, and `axis_index` becomes arithmetic on `partition_id`. `collective_broadcast` and `replica_id`
    run too. The text is all that a run needs.

    On the `jax` backend, such a program works under `jit`, `grad` and `vmap`. It takes its devices from the mesh that
    `jax.set_mesh` has set or that holds an argument. That mesh must have as many devices, and if its axes are explicit,
    so are those of the results. Without one, it takes the consecutive devices of `jax.devices()` that include
    `device=`, or the default device.

    - A program is one replica. Collectives number the devices of its mesh, and may not refer to a second replica.
    - All meshes of a program have the same number of devices, or one. A manual computation needs its mesh's
      `device_ids` in order.
    - On `jax`, a manual computation cannot hold another dialect's print or assertion, and a program with a mesh cannot
      run inside the caller's `shard_map`.
    - On `jax`, `sdy.sharding_group`, priorities, factors of an axis and `unreduced` constraints are kept but not passed
      to XLA. They affect where values lie, not what they are.
    - Inside a `shard_map`, a custom derivative rule with loops or branches may be refused, and so may the second
      derivative of a custom rule. Import the gradient instead.
    - Inside your own `jit`, an argument that is on a mesh must come from that `jit`'s arguments. In
      `f(jnp.ones_like(x))`, JAX drops `x` and its devices, and XLA fails on `GlobalToLocalShape`. Make such a call
      under `jax.set_mesh`.
    """,
)
sdy.is_partial = True
