"""Time every command and its Python call: python -m benchmarks.everything [WORD...]

Each runs on a small input, a usual one and one ten times larger. The usual one also runs cold, with nothing
compiled; limited to AVX2; and from a read-only copy of the packages. Words choose jobs by name.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import powersim
from benchmarks.inputs import write_grid, write_samples
from benchmarks.timing import timed_command
from benchmarks.tops_peer import tops_run

GRID = "powersim.load_case('grid{n}.raw', 'grid{n}.dyr')"
DATA = "powersim.open_dataset('data{n}.h5')"
MODEL = "wam.load_monitor('model.h5')"
PNN = "wam.pnn.TableModel"
GRIDS, RECORDS, SECONDS, ROWS = (1, 30, 300), (6, 120, 1200), (10, 360, 3600), (200, 2000, 20_000)
# The command, its Python call, the unit of size, and the three sizes.
JOBS = {
    "cases": ("powersim cases", "from powersim.models import MODELS", "", (1, 1, 1)),
    "flow": (
        "powersim flow grid{n}.raw",
        "powersim.power_flow(powersim.load_case('grid{n}.raw'))",
        "grids",
        GRIDS,
    ),
    "modes": (
        "powersim modes grid{n}.raw --dyr grid{n}.dyr",
        f"powersim.find_modes({GRID})",
        "grids",
        (1, 6, 60),
    ),
    "simulate kundur": (
        "powersim simulate kundur --prbs 0.02 --duration {n} -o out.csv",
        "powersim.simulate(powersim.load_case('kundur'), prbs=0.02, duration={n})",
        "s",
        (1, 10, 100),
    ),
    "simulate a raw": (
        "powersim simulate grid{n}.raw --dyr grid{n}.dyr --fault 5,1,1.08 -o out.csv",
        f"powersim.simulate({GRID}, [powersim.Fault(5, 1, 1.08)])",
        "grids",
        GRIDS,
    ),
    "generate": (
        "powersim generate kundur-mixed --count {n} -o out.h5",
        "powersim.generate('kundur-mixed', 'out.h5', count={n})",
        "scenarios",
        (10, 2000, 20_000),
    ),
    "info": ("powersim info data{n}.h5", f"{DATA}.summary()", "scenarios", RECORDS),
    "plot": ("powersim plot data{n}.h5", f"powersim.plot_dataset({DATA}, 'out.png')", "scenarios", RECORDS),
    "export": (
        "powersim export data{n}.h5 -o out.csv",
        f"powersim.write_csv({DATA}[0].truth, 'out.csv')",
        "scenarios",
        RECORDS,
    ),
    "run": ("wam run --count {n} -o out", "wam.run(folder='out', count={n})", "scenarios", (3, 20, 200)),
    "train": ("wam train data{n}.h5 -o out.h5", "wam.train('data{n}.h5')", "scenarios", RECORDS),
    "train paper": (
        "wam train data{n}.h5 --recipe paper -o out.h5",
        "wam.train('data{n}.h5', recipe='paper')",
        "scenarios",
        RECORDS,
    ),
    "evaluate": (
        "wam evaluate model.h5 data{n}.h5",
        f"wam.evaluate({MODEL}, 'data{{n}}.h5')",
        "scenarios",
        RECORDS,
    ),
    "predict": (
        "wam predict model.h5 run{n}.csv -o out.csv",
        f"wam.predict({MODEL}, 'run{{n}}.csv', 'out.csv')",
        "s",
        SECONDS,
    ),
    "inspect": ("wam inspect run{n}.csv", "wam.inspect_recording('run{n}.csv')", "s", SECONDS),
    "delay": ("wam delay data{n}.h5", "wam.error_against_delay('data{n}.h5')", "scenarios", (3, 6, 60)),
    "local": ("wam local data{n}.h5", "wam.wide_against_local('data{n}.h5')", "scenarios", (3, 6, 60)),
    "compare": ("wam compare --trials {n}", "wam.compare(trials={n})", "trials", (3, 10, 100)),
    "pnn train": (
        "wam pnn train rows{n}.csv --target y -o out.h5",
        f"{PNN}.train('rows{{n}}.csv', 'y')",
        "rows",
        ROWS,
    ),
    "pnn predict": (
        "wam pnn predict pnn.h5 rows{n}.csv -o out.csv",
        f"{PNN}.load('pnn.h5').predict('rows{{n}}.csv', 'out.csv')",
        "rows",
        ROWS,
    ),
    "pnn evaluate": (
        "wam pnn evaluate pnn.h5 rows{n}.csv",
        f"{PNN}.load('pnn.h5').evaluate('rows{{n}}.csv')",
        "rows",
        ROWS,
    ),
}
# How many of TOPS's 10 s runs a job of size 1 stands for.
TOPS_RUNS = {"simulate kundur": 0.1, "generate": 1}
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "OPENBLAS_CORETYPE": "Haswell"}
START_UP = {
    "powersim --help": ("powersim", "--help"),
    "wam --help": ("wam", "--help"),
    "powersim simulate kundur": ("powersim", "simulate", "kundur", "-o", "out.csv"),
    "importing its libraries": ("timeit", "-n1", "-r1", "import numpy, scipy.linalg, numba, typer"),
}
CALLER = """
import sys, time, powersim, wam, wam.pnn
exec(sys.argv[1])
start = time.perf_counter()
exec(sys.argv[2])
print(time.perf_counter() - start)
"""


def prepare():
    for n in {*GRIDS, 6, 60}:
        write_grid(n, f"grid{n}")
    for n in {*RECORDS, 3, 60}:
        powersim.generate("kundur-mixed", f"data{n}.h5", count=n)
    for n in SECONDS:
        powersim.save_run(
            powersim.simulate(powersim.load_case("kundur"), prbs=0.02, duration=n), f"run{n}.csv"
        )
    for n in ROWS:
        write_samples(n, f"rows{n}.csv")
    timed_command("wam", "train", "data120.h5", "-o", "model.h5")
    timed_command("wam", "pnn", "train", "rows2000.csv", "--target", "y", "-o", "pnn.h5")


def read_only_copy(folder):
    """The packages, with their bytecode, where nothing more can be written (unless by root)."""
    root = Path(powersim.__file__).parents[1]
    for name in ("powersim", "wam", "scenarios"):
        shutil.copytree(root / name, folder / name)
    compileall.compile_dir(folder, quiet=1)
    for path in folder.rglob("*"):
        path.chmod(0o555)
    return set(folder.rglob("*"))


def python_seconds(warm_up, call):
    result = subprocess.run([sys.executable, "-c", CALLER, warm_up, call], stdout=subprocess.PIPE, check=True)
    return float(result.stdout.split()[-1])


def variant_seconds(words, **variables):
    timed_command(*words, env=os.environ | variables)
    return timed_command(*words, env=os.environ | variables)[0]


def measure(name, scratch, tops):
    command, call, unit, sizes = JOBS[name]
    small, usual, _ = (command.format(n=n).split() for n in sizes)
    cold = timed_command(*usual, env=os.environ | {"POWERSIM_CACHE": tempfile.mkdtemp(dir=scratch)})[0]
    timed_command(*small)
    seconds, memory = zip(*(timed_command(*command.format(n=n).split()) for n in sizes), strict=True)
    calls = [python_seconds(call.format(n=sizes[0]), call.format(n=n)) for n in sizes]
    avx2 = variant_seconds(usual, **AVX2)
    locked = timed_command(*usual, env=os.environ | {"PYTHONPATH": str(scratch / "installed")})[0]
    ratio = f"{tops * TOPS_RUNS[name] * sizes[2] / calls[2]:.0f}" if name in TOPS_RUNS else ""
    cells = (
        f"{', '.join(map(str, sizes))} {unit}" if unit else "",
        *(
            " / ".join(f"{value:.{digits}f}" for value in values)
            for values, digits in ((seconds, 1), (calls, 3))
        ),
        f"{memory[1]:.0f} / {memory[2]:.0f}",
        *(f"{value:.1f}" for value in (cold, avx2, locked)),
        ratio,
    )
    print("|", " | ".join((name, *cells)), "|", flush=True)


def main(words):
    tops = tops_run()[0]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.chdir(scratch)
        prepare()
        installed = read_only_copy(scratch / "installed")
        print("| Job | Sizes | Command, s | Python, s | Peak MB | Cold | AVX2 | Read-only | Times TOPS |")
        print("|---" * 9 + "|")
        for name in JOBS:
            if not words or any(word in name for word in words):
                measure(name, scratch, tops)
        assert set((scratch / "installed").rglob("*")) == installed, "something was written beside the code"
        print()
        for label, command in START_UP.items():
            print(f"{label}: {min(timed_command(*command)[0] for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
