import subprocess
import sys

import numpy as np
import pytest

import powersim


@pytest.mark.parametrize("package", ["powersim", "wam"])
def test_help_imports_nothing_heavy(package):
    heavy = {"numba", "matplotlib", "pandas", "scipy", "h5py"}
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    script = f"{listing}; from {package}.cli import main; main()"
    words = subprocess.run(
        [sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "--help" in words and not heavy & set(words)


def test_cases_flow_and_modes(command, tmp_path):
    assert "kundur-mixed" in command("cases") and "HYGOV" in command("cases --json")["models"]["governor"]
    assert "234.59" in command("flow kundur") and command("flow KUNDUR --json")["buses"][0][
        "v_pu"
    ] == pytest.approx(1.03)
    assert (
        "unstable" in command("modes kundur-tgr --plot modes.png")
        and (tmp_path / "modes.png").stat().st_size > 9000
    )
    assert command("modes kundur-pss --json")["modes"][0]["frequency_hz"] == pytest.approx(0.61, abs=0.01)


def test_simulate_equals_the_python_call(command, kundur):
    events = (
        "--fault 8,1,1.1,0.01 --fault 7,4,4.05 --trip-line 7,8,1,2 --trip-gen 2,1,5 --load-step 9,-50,5,3"
        " --line-fault 8,9,2,6,6.05,0.25,0.1"
    )
    assert command(f"simulate kundur {events} --prbs 0.01 --seed 3 -o run.csv --json")["samples"] == 1001
    expected = powersim.simulate(
        kundur,
        [
            powersim.Fault(8, 1, 1.1, 0.01),
            powersim.Fault(7, 4, 4.05),
            powersim.LineTrip(7, 8, "1", 2),
            powersim.GeneratorTrip(2, "1", 5),
            powersim.LoadStep(9, -50, 5, 3),
            powersim.LineFault(8, 9, "2", 6, 6.05, 0.25, 0.1),
        ],
        prbs=0.01,
        seed=3,
    ).traces
    table = np.genfromtxt("run.csv", delimiter=",", names=True)
    assert table.dtype.names == ("t", *expected.channels)
    np.testing.assert_allclose(table["dw_2_1"], expected["dw_2_1"], atol=1e-13)
    command(f"simulate kundur {events} --vref run.csv -o run.h5")
    with powersim.open_dataset("run.h5") as dataset:
        np.testing.assert_allclose(dataset[0].truth.values, expected.values, atol=1e-9)
        assert list(dataset[0].switch_times) == [1, 1.1, 2, 3, 4, 4.05, 5, 6, 6.05]


def test_vref_as_a_spreadsheet_saves_it(command, tmp_path):
    (tmp_path / "in.csv").write_text("My inputs\n\nDVREF_2_1;T\n0,01;0,5\n\n0;0,755\n")
    rows = command("simulate kundur --vref in.csv --duration 1 --signals dvref").splitlines()
    assert [rows[k] for k in (50, 51, 76, 77)] == [
        "0.49,0,0,0,0",
        "0.5,0,0.01,0,0",
        "0.75,0,0.01,0,0",
        "0.76,0,0,0,0",
    ]


def test_dataset_commands(command, tmp_path):
    assert command("generate kundur-mixed -o d.h5 --count 9 --json")["statuses"] == {"ok": 9}
    assert command("info d.h5 --json")["count"] == 9 and "4 dw (p.u.)" in command("info d.h5")
    assert "d.png" in command("plot d.h5") and (tmp_path / "d.png").exists()
    command("export d.h5 --scenario 8 --measured -o s.csv")
    with powersim.open_dataset("d.h5") as dataset:
        np.testing.assert_allclose(
            np.loadtxt("s.csv", delimiter=",", skiprows=1)[:, 1:], dataset[8].measured.values
        )
    assert "0 to 8" in command("export d.h5 --scenario 9 -o s.csv", fails=True)
    assert "also an input" in command("export d.h5 -o d.h5", fails=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("flow nowhere.raw", "neither a file nor a built-in case"),
        ("simulate kundur -o run.txt", ".csv or .h5"),
        ("simulate kundur --fault 8,1", "BUS,START,END[,X[,R]]"),
        ("simulate kundur --fault 8,2,1", "must end"),
        ("simulate kundur --load-p 1,1,1", "add up to 1"),
        ("simulate kundur --vref none.csv", "none.csv"),
        ("generate nothing -o d.h5", "neither a file nor a built-in study"),
        ("info none.h5", "no such file"),
    ],
)
def test_mistakes_end_with_a_message(command, tmp_path, line, message):
    assert message in command(line, fails=True)
    assert not list(tmp_path.iterdir())
