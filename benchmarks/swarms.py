"""Our swarms beside pyswarms and pygmo, and what makes quantum infusion pay.

    python -m benchmarks.swarms [speed] [functions] [infusion] [tuned] [--only NAME ...] [--evaluations N]

The SRN problem is the paper's step 1: 405 weights, on a 10 s PRBS record of the two-area system.
"""

import argparse
from functools import cache, partial

import numpy as np
from scipy.stats import gmean

import powersim
from benchmarks.swarm_contenders import CONTENDERS, best_found, settings_at
from benchmarks.timing import best_time
from powersim.support.terminal import print_table
from wam.srn import Architecture, Fitness

SHAPE = Architecture(8, 15, 4)
TUNING_RECORDS, SCORING_RECORDS = range(2), range(100, 120)


@cache
def examples(record):
    values = powersim.simulate(powersim.load_case("kundur"), prbs=0.02, seed=record).traces
    scaled = np.hstack([values.select("dvref_*").values, values.select("dw_*").values])
    scaled /= abs(scaled).max(axis=0)
    return scaled[:-1], scaled[1:, 4:]


def unroll(drive, B, recurrences):
    """H(t,1) to H(t,R) in NumPy, from a zero context, for `drive[sample, unit]` = A I(t)."""
    states, feedback = [np.tanh(drive)], np.ascontiguousarray(B.T)
    for _ in range(recurrences - 1):
        total = states[-1] @ feedback
        total += drive
        states.append(np.tanh(total, out=total))
    return states


def errors(name, records, evaluations, seed=0, **settings):
    """Step 1's MSE on each record, with our kernel as the fitness."""
    fitnesses = {record: Fitness(SHAPE, *examples(record), jobs=1) for record in records}
    search = partial(best_found, name, dimensions=SHAPE.weight_count, evaluations=evaluations, **settings)
    return np.array([search(fitness, seed=seed + record) for record, fitness in fitnesses.items()])


def speed(names, evaluations):
    """The peers get a NumPy fitness, as their users would write it."""
    inputs, targets = examples(0)

    def in_numpy(particles):
        outputs = [
            unroll(inputs @ n.A.T, n.B, n.recurrences)[-1] @ n.C.T for n in map(SHAPE.network, particles)
        ]
        return np.mean((outputs - targets) ** 2, axis=(1, 2))

    def seconds(name, fitness, repeats):
        return best_time(partial(best_found, name, fitness, SHAPE.weight_count, evaluations, 0), repeats)

    kernel = Fitness(SHAPE, inputs, targets)
    ours = seconds("pso-qi", kernel, 10)
    rows = []
    for name in names:
        taken = seconds(name, in_numpy, 2) if name.startswith("py") else seconds(name, kernel, 10)
        rows.append((name, taken * 1e3, taken / ours))
    print_table(f"Time for {evaluations} evaluations", ("optimiser", "ms", "over pso-qi"), rows)


FUNCTIONS = {
    "Sphere": (100, lambda z: (z**2).sum(1)),
    "Rosenbrock": (30, lambda z: (100 * (z[:, 1:] + 1 - (z[:, :-1] + 1) ** 2) ** 2 + z[:, :-1] ** 2).sum(1)),
    "Rastrigin": (5.12, lambda z: (z**2 + 10 - 10 * np.cos(2 * np.pi * z)).sum(1)),
    "Ackley": (
        32,
        lambda z: (
            20 + np.e - 20 * np.exp(-0.2 * np.sqrt((z**2).mean(1))) - np.exp(np.cos(2 * np.pi * z).mean(1))
        ),
    ),
}
# pyswarms has no defaults, and its tutorial's values do badly here, so it gets Clerc's.
_CLERC = {"pyswarms": {"w": 0.7298, "c1": 1.49618, "c2": 1.49618}}


def functions(names, _, dimensions=20, evaluations=30_000, runs=9):
    def median(name, radius, function):
        shifts = np.random.default_rng(0).uniform(-radius / 2, radius / 2, (runs, dimensions))
        search = partial(
            best_found, name, dimensions=dimensions, evaluations=evaluations, radius=radius, confine=True
        )
        found = [
            search(lambda x, shift=shift: function(x - shift), seed=seed, **_CLERC.get(name, {}))
            for seed, shift in enumerate(shifts)
        ]
        return float(np.median(found))

    rows = [(name, *(median(name, *problem) for problem in FUNCTIONS.values())) for name in names]
    title = f"Shifted optima in {dimensions} dimensions, {evaluations} evaluations, median of {runs} runs"
    print_table(title, ("optimiser", *FUNCTIONS), rows)


INFUSIONS = [
    ("pso-qi", {}),
    ("pso-qi", {"offspring": 5}),
    ("pso-qi", {"offspring": 30}),
    ("pso-qi", {"offspring": 5, "beta": (1.0, 0.5)}),
    ("pso-qi", {"offspring": 5, "beta": (0.2, 0.2)}),
    ("pso-qi", {"offspring": 5, "share": 0.1, "beta": (2.0, 1.0)}),
    ("pso-qi", {"offspring": 5, "replaces": "parent"}),
    ("pso-qi", {"offspring": 5, "replaces": "worst"}),
    ("pooled-qi", {}),
]


def infusion(_, evaluations, sizes=(30, 10, 2)):
    """One change at a time, each against plain PSO from the same initial swarms."""
    plain = {size: errors("pso", SCORING_RECORDS, evaluations, particles=size) for size in sizes}
    rows = [("pso (MSE)", "", *(float(gmean(plain[size])) for size in sizes))]
    for name, settings in INFUSIONS:
        found = {
            size: errors(name, SCORING_RECORDS, evaluations, particles=size, **settings) for size in sizes
        }
        rows.append((name, settings, *(float(gmean(found[size] / plain[size])) for size in sizes)))
    header = ("optimiser", "settings", *(f"{size} particles" for size in sizes))
    print_table(f"MSE over PSO's, at {evaluations} evaluations", header, rows)


def tune(name, evaluations, rounds, tries, records):
    """The cross-entropy method, which averages over the luck of single runs: the mean of the best quarter."""
    rng = np.random.default_rng(0)
    mean, spread = np.full(len(CONTENDERS[name][1]), 0.5), 0.3
    for _ in range(rounds):
        points = rng.normal(mean, spread, (tries, len(mean))).clip(0, 1)
        seeds = rng.integers(1000, 10**6, tries).tolist()
        scores = [
            gmean(errors(name, records, evaluations, seed, **settings_at(name, point)))
            for point, seed in zip(points, seeds, strict=True)
        ]
        best = points[np.argsort(scores)[: tries // 4]]
        mean, spread = best.mean(axis=0), 0.6 * spread + 0.4 * best.std(axis=0, ddof=1)
    return settings_at(name, mean)


def tuned(names, evaluations):
    """Each optimiser gets 320 settings on two records, and is then scored on twenty others."""
    rows = []
    for name in names:
        if name == "pygmo-cmaes":  # a run takes a hundred times as long, and it has only three settings
            best, scoring = tune(name, evaluations, 2, 8, TUNING_RECORDS[:1]), SCORING_RECORDS[:5]
        else:
            best, scoring = tune(name, evaluations, 10, 32, TUNING_RECORDS), SCORING_RECORDS
        scores = (float(gmean(errors(name, scoring, evaluations, **settings))) for settings in ({}, best))
        rows.append((name, *scores, best))
    header = ("optimiser", "MSE, defaults", "MSE, tuned", "tuned settings")
    print_table(f"Step 1 with our kernel, {evaluations} evaluations, geometric means", header, rows)


def main():
    parts = {part.__name__: part for part in (speed, functions, infusion, tuned)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--evaluations", type=int, default=630, help="on the SRN; the paper's PSO has 630")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.only, arguments.evaluations)


if __name__ == "__main__":
    main()
