"""Finding devices, and using many. JAX fixes their number as it starts, so that takes processes of their own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from support.lowering import lower_all
from support.mesh_programs import ODD_COLLECTIVES

import tensorlab as tl

HERE = Path(__file__).parent


def with_devices(count):
    return {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(count), "PYTEST_ADDOPTS": ""}


@pytest.mark.parametrize("marks", ["not slow", pytest.param("slow", marks=pytest.mark.slow)])
def test_programs_run_on_eight_devices(marks):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", marks, HERE / "on_eight_devices.py"]
    done = subprocess.run(command, env=with_devices(8), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_two_processes_share_a_mesh():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {name: value for name, value in with_devices(2).items() if not name.lower().endswith("_proxy")}
    command = [sys.executable, HERE / "two_processes.py", str(port)]
    processes = [subprocess.Popen([*command, number], env=env, stderr=subprocess.PIPE, text=True) for number in "01"]
    try:
        for process in processes:
            errors = process.communicate(timeout=200)[1]
            assert process.returncode == 0, errors
    finally:
        for process in processes:
            process.kill()


def test_a_missing_platform_says_what_there_is_and_what_to_install():
    missing, extra = ("gpu", "cuda12") if jax.default_backend() == "tpu" else ("tpu", "tpu")
    with pytest.raises(tl.RunError, match=rf"no {missing} here. It has: .*cpu device.*jax\[{extra}\]"):
        tl.run(tl.parse("func.func @main() { return }"), device=missing)


def test_too_few_devices_says_how_to_get_more():
    module = tl.parse('sdy.mesh @wide = <["i"=4096]>\nfunc.func @main() { return }')
    with pytest.raises(
        tl.RunError, match=r"@wide needs 4096 devices, but JAX has .*JAX_NUM_CPU_DEVICES=4096"
    ) as caught:
        tl.run(module, device="cpu")
    assert caught.value.location.line == 1


def test_a_program_that_jax_refuses_fails_the_lowering():
    module = tl.parse("func.func @main() { stablehlo.custom_call @outside() : () -> ()\nreturn }")
    with pytest.raises(tl.UnsupportedError, match="@outside"):
        lower_all({"module": module})


def test_a_program_over_a_mesh_lowers_for_accelerators_that_are_not_there():
    module = tl.parse(ODD_COLLECTIVES["gather"][0])
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((8,), ("i",), (jax.sharding.AxisType.Auto,))):
        assert lower_all({"module": module, "again": module, "other": np.ones(1)}) == 1
