"""Screening, clearing times and flows beside ANDES: python -m benchmarks.screening DATA [PART...]

DATA holds andes/NAME/NAME.raw and NAME.dyr. The parts are flows, clearing, speed and signals.
"""

import sys
import time
from pathlib import Path

import numpy as np

import powersim
from benchmarks.timing import best_time, timed_command
from powersim.datasets.blocks import Factory, Job

START = 0.01  # ANDES takes no event at time 0


def files(data, name):
    return [data / "andes" / name / f"{name}.{suffix}" for suffix in ("raw", "dyr")]


def load(data, name):
    return powersim.load_case(*files(data, name), strict_psse=False)


def peer_system(data, name, step, bus, line, clearing, reactance):
    from benchmarks.andes_peer import faulted_system

    parallel = [b.circuit for b in load(data, name).branches if {b.from_bus, b.to_bus} == set(line[:2])]
    place = (*line[:2], parallel.index(line[2]))
    return faulted_system(*files(data, name), step, bus, START, START + clearing, reactance, place)


def flows(data):
    """Every branch end and machine, during a fault and four times after its line has opened."""
    from benchmarks.andes_peer import run_until

    for name, line in (("kundur_manual", (8, 9, "1")), ("ieee39", (16, 17, "1")), ("wecc179", (75, 81, "1"))):
        case, times = load(data, name), [0.05, 0.2, 0.5, 1.0, 2.0]
        events = [powersim.Fault(line[0], START, START + 0.05, 0.01), powersim.LineTrip(*line, START + 0.05)]
        ours = powersim.Simulation(case, events, signals=["p", "q", "qe", "pm"]).record(times)
        peer, gaps = peer_system(data, name, 0.001, line[0], line, 0.05, 0.01), []
        lines, units = peer.Line, peer.GENROU
        assert [(b.from_bus, b.to_bus) for b in case.branches] == list(
            zip(lines.bus1.v, lines.bus2.v, strict=True)
        )
        order = [units.bus.v.index(unit.bus) for unit in case.machines]
        for k, end in enumerate(times):
            run_until(peer, end)
            theirs = {
                "p": np.column_stack([lines.a1.e, lines.a2.e]).ravel(),
                "q": np.column_stack([lines.v1.e, lines.v2.e]).ravel(),
                "qe": units.Qe.v[order],
                "pm": units.tm.v[order],
            }
            gaps.append(
                [abs(ours[s][0, k] - 100 * theirs[s]).max() for s in ours] + [100 * theirs["p"].max()]
            )
        print(
            "{}: p {:.3f} MW, q {:.3f} Mvar, qe {:.3f}, pm {:.3f}, in flows up to {:.0f} MW".format(
                name, *np.max(gaps, 0)
            )
        )


def clearing(data):
    """ANDES, at steps of 5 ms, should hold 1 ms before our time and be lost 2 ms after it."""
    from benchmarks.andes_peer import holds

    rng = np.random.default_rng(0)
    for name, count in (("kundur_manual", 3), ("ieee39", 4), ("wecc179", 3)):
        ranked = powersim.screen(load(data, name), cct=True, duration=5, reactance=0.005).contingencies
        found = [one for one in ranked if 0 < one.cct < 1 and "islanded" not in one.findings]
        for one in sorted(rng.choice(found, count, replace=False), key=lambda one: one.cct):
            systems = (
                peer_system(data, name, 0.005, one.bus, one.line, one.cct + s, 0.005) for s in (-0.001, 0.002)
            )
            print(
                f"{name}, {one.name}: {one.cct:.3f} s; ANDES holds",
                *(holds(s, 5 + START)[0] for s in systems),
                flush=True,
            )


def peer_bisection(data, one):
    """The time that `screen`'s probes find in ANDES, at steps of 10 ms, and the seconds taken.

    As in `screen`, a run that does not converge has not held.
    """
    from benchmarks.andes_peer import holds

    low, high, probe, total = 0.0, np.inf, 0.1, 0.0
    while high - low > 0.001001 and low < 1:
        held, seconds = holds(peer_system(data, "wecc179", 0.01, one.bus, one.line, probe, 0.005), 10 + START)
        low, high, total = *((probe, high) if held else (low, probe)), total + seconds
        probe = min(round((low + high) / 2, 3), 1.0)
    return low, total


def speed(data, sample=2):
    """The sample is spread evenly over the ranking by clearing time."""
    case = load(data, "wecc179")
    powersim.screen(case, buses=[75], cct=True)
    start = time.perf_counter(), time.process_time()
    ranked = powersim.screen(case, cct=True, reactance=0.005).contingencies
    seconds, cpu = time.perf_counter() - start[0], time.process_time() - start[1]
    print(f"{len(ranked)} contingencies: {seconds:.1f} s, and {cpu:.1f} s of CPU", flush=True)
    by_cct, peer = sorted(ranked, key=lambda one: one.cct), []
    for one in by_cct[len(ranked) // (2 * sample) :: len(ranked) // sample]:
        found, taken = peer_bisection(data, one)
        peer.append(taken)
        print(f"{one.name}: {one.cct:.3f} s; ANDES {found:.3f} s in {taken:.1f} s", flush=True)
    total = np.mean(peer) * len(ranked)
    print(f"ANDES would take {total:.0f} s: {total / seconds:.0f} times ours, {total / cpu:.0f} in CPU")


def command(data):
    raw, dyr = files(data, "wecc179")
    for options in ((), ("--cct",)):
        seconds, memory = timed_command("powersim", "screen", raw, "--dyr", dyr, *options)
        print(f"powersim screen wecc179 {' '.join(options)}: {seconds:.1f} s, {memory:.0f} MB")


def signals(data):
    """A scenario of 10 s at 100 samples a second, writing aside."""
    faults = {"line_fault": {"duration": 0.05, "reactance": 0.01}}
    studies = {"kundur-mixed": powersim.load_study("kundur-mixed").changed(measurement=None)}
    for name in ("ieee39", "wecc179"):
        raw, dyr = map(str, files(data, name))
        studies[name] = powersim.Study(case=raw, dyr=dyr, events=faults)
    for name, study in studies.items():
        each = {}
        for recorded in ("dw", "dw vm", "dw vm p q", "dw vm va p q", "dw vm va im ia"):
            factory = Factory(Job.of(study.changed(signals=recorded.split())))
            size = factory.block_size
            firsts = range(0, 256 if name == "kundur-mixed" else 64, size)
            seconds = best_time(
                lambda f=factory, n=size, at=firsts: [f.make(k, n, n) and None for k in at], 2
            )
            each[recorded] = seconds / (len(firsts) * size)
        print(
            f"{name}: dw {each['dw'] * 1e3:.2f} ms;",
            ", ".join(f"{s} {t / each['dw']:.2f}" for s, t in each.items()),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (flows, clearing, speed, command, signals)}
    for chosen in sys.argv[2:] or parts:
        parts[chosen](Path(sys.argv[1]).resolve())
