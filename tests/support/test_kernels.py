"""The lanes against NumPy, and the cache against edits and damage."""

import importlib
import subprocess
import sys
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from powersim.compiler import lanes, tiles
from powersim.compiler.kernels import compiled, inlined
from powersim.compiler.rows import as_rows
from wam.cli import ahead

ENTRY = """
from powersim.compiler.kernels import compiled
import helpers

@compiled("test")
def kernel(pair):
    return helpers.scaled(pair)
"""
HELPERS = """
from powersim.compiler.kernels import inlined
from constants import FACTOR

@inlined
def scaled(pair):
    return FACTOR * pair.first
"""
CONSTANTS = """
from collections import namedtuple
FACTOR = 2.0
Pair = namedtuple("Pair", "first second")
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import the three modules afresh, and give the kernel's answer and whether it came from the cache."""
    monkeypatch.setenv("POWERSIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)

    def imported(**changed):
        texts = {"constants": CONSTANTS, "helpers": HELPERS, "entry": ENTRY} | changed
        for name, text in texts.items():
            (tmp_path / f"{name}.py").write_text(text)
        importlib.invalidate_caches()
        constants, _, entry = map(importlib.import_module, texts)
        try:
            return entry.kernel(constants.Pair(3.0, 5.0)), bool(entry.kernel.stats.cache_hits)
        finally:
            for name in texts:
                del sys.modules[name]

    return imported


def test_edits_to_callees_constants_and_fields_are_seen(run):
    assert run() == (6, False)
    assert run() == (6, True)
    assert run(helpers=HELPERS.replace("*", "+")) == (5, False)
    assert run(constants=CONSTANTS.replace("2.0", "4.0")) == (12, False)
    assert run(constants=CONSTANTS.replace("first second", "second first")) == (10, False)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:900] + bytes(99) + b[999:]])
def test_a_damaged_entry_is_compiled_again(run, tmp_path, damage):
    run()
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert (run(), run()) == ((6, False), (6, True))


def test_a_cache_that_cannot_be_written_is_done_without(run, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    assert run() == (6, False)


@pytest.mark.parametrize(("dtype", "width"), [(np.float32, 16), (np.float64, 3)])
def test_lanes_and_rows_compute_as_numpy_does(dtype, width):
    @compiled("test")
    def kernel(given, out):
        a, b = as_rows(given, width)[0], lanes.fetch(given, 1, lanes.zeros(dtype, width))
        rows = as_rows(out, width) + 1
        rows[0] = (2 - a) * b / 4 + lanes.sqrt(abs(a))
        rows[1] = lanes.smaller(lanes.larger(a, -0.5), b)
        rows[2] = lanes.if_above(a, b, 1.0, a)
        rows[3, 1] = lanes.any_above(a, b)
        lanes.store(out, 0, lanes.residual(b, a))
        lanes.accumulate(out, 0, b)

    a, b = given = np.random.default_rng(0).normal(size=(2, width)).astype(dtype)
    a[2], out = np.nan, np.zeros((5, width), dtype)
    kernel(given, out)
    expected = [
        np.nan_to_num(b - a) + b,
        (2 - a) * b / 4 + np.sqrt(abs(a)),
        np.minimum(np.maximum(a, -0.5), b),
        np.where(a > b, 1, a),
        (np.arange(width) == 1) * (a > b).any(),
    ]
    np.testing.assert_allclose(out, expected, rtol=20 * np.finfo(dtype).eps)
    with pytest.raises((TypeError, numba.TypingError), match="C-ordered"):
        kernel(np.zeros((2, 2 * width), dtype)[:, ::2], out)


@pytest.mark.parametrize(("single", "tolerance"), [(False, 1e-13), (True, 1e-5)])
def test_tiles_multiply(single, tolerance):
    @compiled("test")
    def kernel(tiled, vector, out, single):
        tiles.multiply(tiled, vector, out, single)

    matrix, out = np.random.default_rng(0).normal(size=(7, 40)).astype(np.float32), np.zeros(64)
    kernel(tiles.in_tiles(matrix), np.arange(7.0), out, single)
    np.testing.assert_allclose(out[:40], np.arange(7.0) @ matrix, atol=tolerance, rtol=0)


def test_shortcuts_keep_pythons_meaning():
    @inlined
    def fill(cube, x, k, out):
        plane = cube[k]
        out[0], out[1], out[-1] = cube[k, -1, np.uint8(2)], plane[-k, k], cube[1, k][k]
        out[2], out[3], out[4] = len(plane), plane.size, plane[:, 1].sum()
        out[5], out[6], out[7] = min(x, 1), max(1, x), max(k, x, -3)
        cube[0, k, -k] = int(k * -1.7)

    @compiled("test")
    def kernel(cube, x, k, out):
        fill(cube, x, k, out)

    for x, k in [(0.5, 1), (np.nan, -1), (7.0, -2)]:
        cubes, outs = np.tile(np.arange(24.0).reshape(2, 3, 4), (2, 1, 1, 1)), np.zeros((2, 9))
        kernel(cubes[0], x, k, outs[0])
        fill(cubes[1], x, k, outs[1])
        np.testing.assert_array_equal(*outs)
        np.testing.assert_array_equal(*cubes)


def test_a_second_process_is_started_only_by_a_miss(run, monkeypatch):
    started = []
    monkeypatch.setattr(
        "subprocess.Popen", lambda command, **_: started.append(command[-1]) or SimpleNamespace(terminate=int)
    )
    monkeypatch.setattr("powersim.support.workers.core_count", lambda: 2)
    monkeypatch.setattr("powersim.compiler.cache.on_first_miss", [])
    for name in ("detector", "swarms"):
        ahead.compile_ahead(name)
        run()
    assert started == ["detector"]


def test_the_second_process_runs_whole():
    subprocess.run([sys.executable, "-m", "wam.cli.ahead", "monitor", "detector", "swarms"], check=True)
