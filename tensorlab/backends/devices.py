"""Finding the devices that a run asks for, or saying how to get them."""

from __future__ import annotations

from collections import Counter

import jax

from tensorlab.ir import Error, Op, RunError, counted, suggestion

PLATFORMS = ("cpu", "gpu", "tpu")
_INSTALL = {
    "cpu": "Add cpu to JAX_PLATFORMS, or unset it.",
    "gpu": 'For an NVIDIA card, pip install "jax[cuda12]" and restart Python.',
    "tpu": 'On a TPU machine, pip install "jax[tpu]" and restart Python.',
}


def _devices_of(platform: str) -> list[jax.Device]:
    try:
        return list(jax.devices(platform))
    except RuntimeError:
        return []


def _inventory() -> str:
    devices = dict.fromkeys([*jax.devices(), *_devices_of("cpu")])
    kinds = Counter(device.device_kind for device in devices)
    return ", ".join(counted(count, f"{kind} device") for kind, count in kinds.items())


def find_device(device: object) -> jax.Device | None:
    """The JAX device for a `device=` argument."""
    if device is None or isinstance(device, jax.Device):
        return device
    if not isinstance(device, str) or device not in PLATFORMS:
        hint = suggestion(str(device).lower(), PLATFORMS)
        raise Error(f"a device is 'cpu', 'gpu', 'tpu' or one of jax.devices(), not {device!r}.{hint}")
    if not _devices_of(device):
        chosen = jax.config.values.get("jax_platforms")
        hint = f" JAX_PLATFORMS also limits it to {chosen}." if chosen and device != "cpu" else ""
        raise RunError(f"JAX finds no {device} here. It has: {_inventory()}. {_INSTALL[device]}{hint}")
    return jax.local_devices(backend=device)[0]


def is_cpu(device: jax.Device | str | None = None) -> bool:
    """Whether the device is, or else the default one, which `run` sets to the one that it is given."""
    device = device or jax.default_device.value or jax.default_backend()
    return bool(getattr(device, "platform", device) == "cpu")


def devices_for(mesh: Op) -> list[jax.Device]:
    """As many devices as the `sdy.mesh` has, in one stretch of JAX's list that holds the default device."""
    default, count = jax.default_device.value, mesh["mesh"].size
    device = default if isinstance(default, jax.Device) else jax.local_devices(backend=default)[0]
    there = list(jax.devices(device.platform))
    if len(there) < count:
        more = (
            f"To have more, set JAX_NUM_CPU_DEVICES={count} before JAX starts."
            if device.platform == "cpu"
            else "To add other machines, call jax.distributed.initialize before JAX starts."
        )
        lack = f"@{mesh.symbol} needs {count} devices, but JAX has {_inventory()}."
        raise RunError(f'{lack} {more} Or use backend="reference", which simulates them.', mesh.location)
    start = min(there.index(device) // count * count, len(there) - count)
    return there[start : start + count]
