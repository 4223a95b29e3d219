"""The SRN fitness kernel beside jitted JAX and the cores' sgemm rate, with a check that it is vectorised.

    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python -m benchmarks.srn_kernel [--sizes]

Put `taskset -c 0` in front for one core, or NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma for AVX2.
"""

import argparse
import re
from functools import partial

import jax
import jax.numpy as jnp
import numba
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_time
from powersim.compiler.pipeline import Pipeline
from powersim.support.terminal import print_table
from powersim.support.workers import core_count
from wam.srn import Architecture, Fitness
from wam.srn.batch import fitness_kernel, lane_width
from wam.swarm import minimize

PAPER = Architecture(8, 15, 4), 30, 1000
OTHERS = [
    (Architecture(8, 15, 4), 30, 100),
    (Architecture(8, 15, 4), 100, 3000),
    (Architecture(20, 32, 10, 3), 30, 1000),
    (Architecture(58, 128, 29, 5), 30, 1000),
    (Architecture(8, 15, 4, context="carry"), 30, 1000),
]


def jax_fitnesses(shape, inputs, targets):
    """Ways to write it in JAX. The first is the usual one, and the benchmark also finds the fastest."""
    x, y = jnp.asarray(inputs, jnp.float32), jnp.asarray(targets, jnp.float32)

    def unpack(weights):
        A, B, C = jnp.split(weights, np.cumsum([shape.inputs, shape.hidden]) * shape.hidden)
        return A.reshape(shape.hidden, -1), B.reshape(shape.hidden, -1), C.reshape(-1, shape.hidden)

    def samples_in_rows(weights):
        A, B, C = unpack(weights)
        drive = x @ A.T
        hidden = jnp.tanh(drive)
        for _ in range(shape.recurrences - 1):
            hidden = jnp.tanh(drive + hidden @ B.T)
        return jnp.mean((hidden @ C.T - y) ** 2)

    def samples_in_columns(weights):
        A, B, C = unpack(weights)
        drive = A @ x.T
        hidden = jnp.tanh(drive)
        for _ in range(shape.recurrences - 1):
            hidden = jnp.tanh(drive + B @ hidden)
        return jnp.mean((C @ hidden - y.T) ** 2)

    def carried(weights):
        A, B, C = unpack(weights)

        def sample(hidden, drive):
            for _ in range(shape.recurrences):
                hidden = jnp.tanh(drive + B @ hidden)
            return hidden, hidden

        return jnp.mean((jax.lax.scan(sample, jnp.zeros(shape.hidden), x @ A.T)[1] @ C.T - y) ** 2)

    forms = [carried] if shape.context == "carry" else [samples_in_rows, samples_in_columns]
    return [jax.jit(each(form)) for form in forms for each in (jax.vmap, lambda f: partial(jax.lax.map, f))]


def sgemm_rate():
    """Floating-point operations per second of a large float32 product, on all cores."""
    left, right, out = np.ones((3, 2000, 2000), np.float32)
    return 2 * len(out) ** 3 / best_time(lambda: np.matmul(left, right, out=out), 8)


def vector_instructions():
    """Packed and scalar multiply-adds in the kernel's x86 code, compiled afresh since a cache hides it."""
    cached = fitness_kernel(lane_width("reset"))
    options = {"error_model": "numpy", "pipeline_class": Pipeline, "_nrt": False, "no_cfunc_wrapper": True}
    fresh = numba.njit(cached.signatures, **options)(cached.py_func)
    code = fresh.inspect_asm(fresh.signatures[0])
    return re.findall(r"vfmadd\d+ps.*?%([xyz]mm)", code), re.findall(r"vfmadd\d+ss", code)


def measure(shape, particles, samples):
    rng = np.random.default_rng(0)
    inputs, targets = (
        rng.uniform(-1, 1, (samples, shape.inputs)),
        rng.uniform(-1, 1, (samples, shape.outputs)),
    )
    swarm = rng.uniform(-1, 1, (particles, shape.weight_count)) / np.sqrt(shape.hidden)
    fitness, on_device = Fitness(shape, inputs, targets), jnp.asarray(swarm, jnp.float32)
    with threadpool_limits(1):  # BLAS threads would go on spinning, and take a core from what is timed
        exact = [
            np.mean((shape.network(weights).predict(inputs)[0] - targets) ** 2) for weights in swarm[:30]
        ]
    repeats = 100 if particles * samples * shape.weight_count < 1e8 else 3
    bounds = np.tile((-0.3, 0.3), (shape.weight_count, 1))
    ours = best_time(lambda: fitness(swarm), repeats)
    search = partial(minimize, fitness, bounds, particles=particles, iterations=20, confine=False, rng=0)
    iteration = best_time(search, repeats // 5 + 1) / 20
    theirs = []
    for peer in jax_fitnesses(shape, inputs, targets):
        np.testing.assert_allclose(peer(on_device)[:30], exact, rtol=1e-4)
        theirs.append(best_time(lambda peer=peer: peer(on_device).block_until_ready(), repeats))
    products = shape.recurrences - (shape.context == "reset")
    flops = 2 * particles * samples * shape.hidden * (shape.inputs + products * shape.hidden + shape.outputs)
    return {
        "network": f"{shape.inputs}-{shape.hidden}-{shape.outputs}, R={shape.recurrences}, {shape.context}",
        "particles": particles,
        "samples": samples,
        "ours, ms": ours * 1e3,
        "PSO-QI iteration, ms": iteration * 1e3,
        "usual JAX, ms": theirs[0] * 1e3,
        "fastest JAX, ms": min(theirs) * 1e3,
        "fastest / ours": min(theirs) / ours,
        "fastest / iteration": min(theirs) / iteration,
        "error": abs(fitness(swarm)[:30] / exact - 1).max(),
        "GFLOP/s": flops / ours / 1e9,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", action="store_true", help="also time other networks and amounts of data")
    cases = [PAPER, *OTHERS] if parser.parse_args().sizes else [PAPER]
    measured = [measure(*case) for case in cases]
    peak = sgemm_rate()  # last, since BLAS threads go on spinning
    rows = [[*row.values(), row["GFLOP/s"] * 1e9 / peak] for row in measured]
    print_table(f"{core_count()} cores, sgemm at {peak / 1e9:.0f} GFLOP/s", [*measured[0], "of sgemm"], rows)
    packed, scalar = vector_instructions()
    print(f"{len(packed)} packed multiply-adds on {', '.join(sorted(set(packed)))}; {len(scalar)} scalar")
    if scalar or not packed:
        raise SystemExit("the kernel has no packed x86 multiply-adds, or has scalar ones")


if __name__ == "__main__":
    main()
