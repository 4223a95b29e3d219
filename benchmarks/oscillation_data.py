"""Simulated grids with PMUs at their generators, calm or forced, for benchmarks.oscillations."""

import math
from functools import cache

import powersim

CASES = {
    "nordic44": ("cases/nordic44/N44_BC.raw", "cases/nordic44/N44_BC.dyr"),
    "wecc179": ("andes/wecc179/wecc179.raw", "andes/wecc179/wecc179.dyr"),
    "WECC 240": (
        "cases/wecc240_v32/240busWECC_2018_PSS32_fixed_shunts.raw",
        "cases/wecc240_v32/240busWECC_2018_PSS.dyr",
    ),
}
# WECC 240 takes three times as long to simulate, and so has a smaller part. Scenarios run 16 at a time.
FORCED = {"nordic44": (240, 160), "wecc179": (240, 160), "WECC 240": (120, 80)}  # anywhere, and at a mode
CALM = {"nordic44": 64, "wecc179": 64, "WECC 240": 16}
RATE, ONSET, DURATION, CALM_DURATION = 30, 60, 100, 600
LOWEST_HZ, HIGHEST_HZ = 0.3, 2.0


def is_inter_area(hz, damping):
    return 0 < hz < 0.8 and damping < 0.2


@cache
def grid(data, name):
    """The case's files, its generators' buses and its modes."""
    raw, dyr = (str(data / path) for path in CASES[name])
    case = powersim.load_case(raw, dyr)
    return raw, dyr, sorted({machine.bus for machine in case.machines}), powersim.find_modes(case).modes


def _dataset(data, name, path, seed, count, duration, forcing=""):
    if not path.exists():
        raw, dyr, buses, _ = grid(data, name)
        study = path.with_suffix(".toml")
        study.write_text(
            f"case = {raw!r}\ndyr = {dyr!r}\nseed = {seed}\ncount = {count}\n"
            f"duration = {duration}\nrate = {RATE}\n"
            f"signals = ['pe', 'qe', 'vm', 'va']\nbuses = {buses}\n[ambient]\n{forcing}"
            "[measurement]\nnoise = { pe = 0.1, qe = 0.1, vm = 2e-5, va = 5e-5 }\n"
        )
        powersim.generate(study, path, jobs=1)
    return path


def forced(data, name, folder, seed, share, resonant):
    modes = [
        m.frequency_hz
        for m in grid(data, name)[3]
        if m.damping_ratio < 0.1 and LOWEST_HZ < m.frequency_hz < HIGHEST_HZ
    ]
    frequency = f"choice = {modes}" if resonant else f"log_uniform = [{LOWEST_HZ}, {HIGHEST_HZ}]"
    forcing = (
        f"[forced_oscillation]\ninput = ['tm', 'vref']\ntime = {ONSET}\nfrequency = {{ {frequency} }}\n"
        "amplitude = { log_uniform = [0.003, 0.03] }\n"
    )
    path = folder / f"{name} {'resonant' if resonant else 'forced'} {seed} {share:g}.h5"
    count = math.ceil(share * FORCED[name][resonant])
    return _dataset(data, name, path, 3 * seed + resonant, count, DURATION, forcing)


def calm(data, name, folder, seed, share):
    path = folder / f"{name} calm {seed} {share:g}.h5"
    return _dataset(data, name, path, 3 * seed + 2, math.ceil(share * CALM[name]), CALM_DURATION)
