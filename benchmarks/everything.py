"""Time every command and its Python call: python -m benchmarks.everything [JOB...] [--cpu] [--long]

Each job runs on a small input with nothing compiled, then warm on that and on a large one. Python's times
leave out the imports. `--long` instead gives the commands that read recordings one hour and ten hours.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import powersim
import wam
from benchmarks.inputs import write_frequencies, write_grid, write_samples
from benchmarks.timing import timed_command
from wam.pnn import TableModel


class Job(NamedTuple):
    """`{n}` stands for the size. An input, such as `{data}`, is made when a job first names it."""

    command: str
    call: str
    sizes: tuple[int, ...] = (1,)
    unit: str = ""


GRID, KUNDUR = "powersim.load_case('{grid}.raw', '{grid}.dyr')", "powersim.load_case('kundur')"
DATA, PNN = "powersim.open_dataset('{data}')", "wam.pnn.TableModel"
RECORDS, MINUTES, ROWS = ((6, 600), "records"), ((1, 30), "minutes"), ((200, 20_000), "rows")
JOBS = {
    "cases": Job("powersim cases", "powersim.load_study('kundur-mixed')"),
    "flow": Job(
        "powersim flow {grid}.raw",
        "powersim.power_flow(powersim.load_case('{grid}.raw'))",
        (6, 6000),
        "buses",
    ),
    "modes": Job(
        "powersim modes {grid}.raw --dyr {grid}.dyr", f"powersim.find_modes({GRID})", (6, 240), "buses"
    ),
    "simulate": Job(
        "powersim simulate {grid}.raw --dyr {grid}.dyr --fault 5,1,1.08 -o out.csv",
        f"powersim.simulate({GRID}, [powersim.Fault(5, 1, 1.08)])",
        (6, 1800),
        "buses",
    ),
    "screen": Job(
        "powersim screen {grid}.raw --dyr {grid}.dyr", f"powersim.screen({GRID})", (6, 120), "buses"
    ),
    "generate": Job(
        "powersim generate kundur-mixed --count {n} -o out.h5",
        "powersim.generate('kundur-mixed', 'out.h5', count={n})",
        (6, 6000),
        "records",
    ),
    "info": Job("powersim info {data}", f"{DATA}.summary()", *RECORDS),
    "plot": Job("powersim plot {data} -o out.png", f"powersim.plot_dataset({DATA}, 'out.png')", *RECORDS),
    "export": Job(
        "powersim export {data} -o out.csv", f"powersim.write_csv({DATA}[0].truth, 'out.csv')", *RECORDS
    ),
    "run": Job("wam run --count {n} -o out", "wam.run(folder='out', count={n})", (6,), "records"),
    "train": Job("wam train {data} -o out.h5", "wam.train('{data}')", *RECORDS),
    "evaluate": Job(
        "wam evaluate {model} {data}", "wam.evaluate(wam.load_monitor('{model}'), '{data}')", *RECORDS
    ),
    "predict": Job(
        "wam predict {pmu_model} {pmus} -o out.csv",
        "wam.predict(wam.load_monitor('{pmu_model}'), '{pmus}', 'out.csv')",
        *MINUTES,
    ),
    "compare": Job("wam compare --trials {n}", "wam.compare(trials={n})", (2, 6), "trials"),
    "delay": Job("wam delay {data}", "wam.error_against_delay('{data}')", (6,), "records"),
    "local": Job("wam local {data}", "wam.wide_against_local('{data}')", (6,), "records"),
    "inspect": Job("wam inspect {pmus}", "wam.inspect_recording('{pmus}')", *MINUTES),
    "oscillations": Job("wam oscillations {pmus}", "wam.analyse_oscillations('{pmus}')", *MINUTES),
    "serve": Job(
        "powersim serve kundur --port 0 --duration 1",
        f"with powersim.PmuServer(powersim.SimulatedPmus({KUNDUR}), 0) as server: server.run(1)",
        unit="s",
    ),
    "record": Job("wam record {url} --seconds 1 -o out.csv", "wam.record('{url}', 'out.csv', 1)", unit="s"),
    "watch": Job(
        "wam watch {pmus} --model {pmu_model} -o out",
        "with wam.Watch('{pmus}', wam.load_monitor('{pmu_model}'), folder='out') as watch: watch.run()",
        (1, 10),
        "minutes",
    ),
    "demo": Job("wam demo --http 0 --seconds 1 -o out", "", unit="s"),
    "damp": Job(
        "wam damp kundur --scenarios {n} --unseen {n} --evaluations 200 --no-evolution -o out",
        f"wam.damp({KUNDUR}, 'out', scenarios={{n}}, unseen={{n}}, evaluations=200, evolution=False)",
        (4,),
        "scenarios",
    ),
    "pnn train": Job("wam pnn train {rows} --target y -o out.h5", f"{PNN}.train('{{rows}}', 'y')", *ROWS),
    "pnn predict": Job(
        "wam pnn predict {pnn} {rows} -o out.csv",
        f"{PNN}.load('{{pnn}}').predict('{{rows}}', 'out.csv')",
        *ROWS,
    ),
    "pnn evaluate": Job(
        "wam pnn evaluate {pnn} {rows}", f"{PNN}.load('{{pnn}}').evaluate('{{rows}}')", *ROWS
    ),
}
LONG = {name: JOBS[name].command for name in ("inspect", "oscillations", "predict")}
LONG["evaluate"] = "wam evaluate {pmu_model} {pmus}"

# Each input's file, and what writes it.
INPUTS = {
    "grid": ("grid{n}", lambda n, path: write_grid(n // 6, path)),
    "data": ("data{n}.h5", lambda n, path: powersim.generate("kundur-mixed", path, count=n)),
    "pmus": ("pmus{n}.csv", write_frequencies),
    "rows": ("rows{n}.csv", write_samples),
    "model": ("model.h5", lambda _, path: wam.train(made("data", 24)).save(path)),
    "pmu_model": ("pmu.h5", lambda _, path: wam.train(made("pmus", 2), targets="Frequency*").save(path)),
    "pnn": ("pnn.h5", lambda _, path: TableModel.train(made("rows", 200), "y").save(path)),
}
CALLER = """
import sys, time, powersim, wam, wam.pnn
clock = getattr(time, sys.argv[1])
for call in sys.argv[2:]:
    start = clock()
    exec(call)
    print("took", clock() - start)
"""


def made(name, n):
    pattern, write = INPUTS[name]
    path = Path("..", pattern.format(n=n)).resolve()
    if not any(path.parent.glob(f"{path.stem}.*")):
        write(n, str(path))
    return str(path)


def filled(text, n, url=None):
    return text.format(n=n, url=url, **{name: made(name, n) for name in INPUTS if f"{{{name}}}" in text})


@contextmanager
def serving():
    with powersim.PmuServer(powersim.SimulatedPmus(powersim.load_case("kundur")), 0) as server:
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server.url
        finally:
            server.stop()
            thread.join()


def python_seconds(calls, cpu, env):
    command = [sys.executable, "-c", CALLER, "process_time" if cpu else "perf_counter", calls[0], *calls]
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    if result.returncode:
        raise RuntimeError(f"{calls} failed: {result.stderr}")
    return [float(line.split()[1]) for line in result.stdout.splitlines() if line.startswith("took ")][1:]


def figures(values):
    return "/".join(f"{value:.2g}" if value < 10 else f"{value:.0f}" for value in values)


def measure(job, cpu):
    env = os.environ | {"POWERSIM_CACHE": "kernels"}
    with serving() if "{url}" in job.command else nullcontext() as url:
        commands = [filled(job.command, n, url).split() for n in job.sizes]
        first, *warm = (timed_command(*words, env=env, cpu=cpu) for words in (commands[0], *commands))
        calls = python_seconds([filled(job.call, n, url) for n in job.sizes], cpu, env) if job.call else []
    sizes = f"{'/'.join(map(str, job.sizes))} {job.unit}" if job.unit else ""
    return sizes, figures(first[:1]), figures(run[0] for run in warm), figures(calls), f"{warm[-1][1]:.0f}"


def measure_long(command, cpu):
    _, *runs = (timed_command(*filled(command, minutes).split(), cpu=cpu) for minutes in (1, 60, 600))
    return map(figures, zip(*runs, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=", ".join(JOBS))
    parser.add_argument("--cpu", action="store_true", help="give processor time, for a busy machine")
    parser.add_argument("--long", action="store_true")
    arguments = parser.parse_args()
    jobs, row = (LONG, measure_long) if arguments.long else (JOBS, measure)
    if unknown := set(arguments.jobs) - set(jobs):
        parser.error(f"no job {', '.join(unknown)}")
    header = (
        ["Job", "Seconds", "MB"] if arguments.long else ["Job", "Sizes", "First", "Command", "Python", "MB"]
    )
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.jobs or jobs:
            with chdir(tempfile.mkdtemp(dir=scratch)):
                print("|", " | ".join([name, *row(jobs[name], arguments.cpu)]), "|", flush=True)


if __name__ == "__main__":
    main()
