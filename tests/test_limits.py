"""Past a limit, a command refuses within a cap on memory and processor time."""

import os
import resource
import subprocess
import sys

import pytest

import powersim

MEMORY, SECONDS = 3 * 2**30, 60


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    powersim.save_run(powersim.simulate(powersim.load_case("kundur"), prbs=0.02), folder / "run.csv")
    (folder / "buses.raw").write_text("0\n\n\n" + "".join(f"{k}\n" for k in range(1, 200_002)) + "Q\n")
    for name, columns in (("wide.csv", 2001), ("wider.csv", 60_000)):
        rows = (",".join([str(t)] * (1 + columns)) for t in range(3))
        (folder / name).write_text(
            "\n".join([",".join(["t", *(f"dw_{k}_1" for k in range(columns))]), *rows])
        )
    for name in ("huge.raw", "huge.csv", "huge.toml"):
        with (folder / name).open("wb") as file:
            file.truncate(5 * 10**9)  # sparse, so it takes no space
    yield folder
    for path in folder.glob("huge.*"):
        path.unlink()


@pytest.mark.parametrize(
    "line",
    [
        "powersim flow buses.raw",
        "powersim flow huge.raw",
        "powersim simulate kundur --duration 1e9",
        "powersim simulate kundur --duration 9000 --rate 1000 --signals vm,va,freq",
        "powersim generate kundur-prbs --count 1000000000 -o out.h5",
        "powersim generate huge.toml -o out.h5",
        "wam run --count 1000000000 -o out",
        "wam inspect huge.csv",
        "wam inspect wider.csv",
        "wam train wide.csv -o out.h5",
        "wam train run.csv --hidden 100000 -o out.h5",
        "wam train run.csv --recipe paper --hidden 100000 -o out.h5",
        "wam train run.csv --horizon 1000000000 -o out.h5",
        "wam compare run.csv --particles 1000000000",
        "wam compare --trials 1000000000",
        "wam pnn train run.csv --target dw_1_1 --hidden 1000000 -o out.h5",
    ],
)
def test_refusal(folder, line):
    command = [sys.executable, "-m", *line.split()]
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread's buffer counts against the cap
    result = subprocess.run(command, cwd=folder, env=env, preexec_fn=capped, capture_output=True, text=True)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "limit" in result.stderr or "less than or equal" in result.stderr
    assert not (folder / "out.h5").exists()
