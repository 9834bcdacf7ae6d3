"""What to do instead, for the things that people give to `from_jax` and JAX cannot trace."""

from __future__ import annotations

from traceback import walk_tb

import jax

from tensorlab.ir import Error, UnsupportedError
from tensorlab.ir.errors import from_user_code
from tensorlab.ir.loading import if_imported
from tensorlab.ir.torch_tensors import is_of_torch

_TORCH = "Use tl.from_torch(model, *inputs)."
PALLAS = (
    "a Pallas kernel has no StableHLO of its own. Give pallas_call interpret=True, to import what the kernel computes."
)


def require_no_torch(fn: object, args: tuple[object, ...]) -> None:
    if (torch := if_imported("torch")) is None:
        return
    if isinstance(getattr(fn, "__self__", fn), torch.nn.Module | torch.export.ExportedProgram):
        raise Error(f"from_jax takes a JAX function, but this is a PyTorch model. {_TORCH}")
    if any(map(is_of_torch, jax.tree.leaves(args))):
        raise Error(f"from_jax cannot take PyTorch's tensors. For a JAX function, pass x.numpy(). Otherwise: {_TORCH}")


def explained(error: Exception) -> Error | None:
    """For an exception that the traced function raised, if its cause is known."""
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in walk_tb(error.__traceback__)}
    place = from_user_code("", error).location
    if "torch" in packages or (isinstance(error, TypeError) and "must be Tensor, not" in str(error)):
        return Error(f"from_jax takes a JAX function, but this one calls PyTorch. {_TORCH}", place)
    if (flax := if_imported("flax.errors")) and isinstance(error, flax.TraceContextError):
        return UnsupportedError(
            "this NNX module changes its state when it is called, as batch norm and dropout do in training, but a "
            "program has no state. Call model.eval() first, or pass the state in and return it: take `graph, state = "
            "nnx.split(model)`, and import `lambda state, x: nnx.call((graph, state))(x)`.",
            place,
        )
    return None
