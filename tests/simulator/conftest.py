import json
import sys
from pathlib import Path

import pytest

import powersim
from powersim.cli import main
from powersim.models import MODELS

EXAMPLE = Path(__file__).parents[2] / "docs" / "example"


@pytest.fixture(scope="session")
def kundur():
    return powersim.load_case("kundur")


@pytest.fixture(scope="session")
def raw_text():
    return (EXAMPLE / "valley.raw").read_text()


@pytest.fixture(scope="session")
def dyr_text():
    return (EXAMPLE / "valley.dyr").read_text()


@pytest.fixture(scope="session")
def load(tmp_path_factory, raw_text, dyr_text):
    """Load the example grid, or other texts in its place."""
    folder = tmp_path_factory.mktemp("case")

    def load_texts(raw=raw_text, dyr=dyr_text, **options):
        (folder / "grid.raw").write_bytes(raw.encode())
        (folder / "grid.dyr").write_bytes((dyr or "").encode())
        return powersim.load_case(
            folder / "grid.raw", None if dyr is None else folder / "grid.dyr", **options
        )

    return load_texts


@pytest.fixture(scope="session")
def valley(load):
    return load()


@pytest.fixture(scope="session")
def every_draw():
    """The keys of a study of the two-area system that draws outages, sequences, forcing and noise levels."""
    return {
        "outages": {"lines": {"count": [0, 1]}, "machines": {"count": [0, 1]}},
        "operating_point": {"load_level": [0.5, 0.6]},
        "events": {
            "per_scenario": [1, 3],
            "in_turn": True,
            "line_fault": {"buses": [8], "reclose": [0.2, 1], "permanent": 0.5, "time": [0, 1]},
            "vref_step": {},
            "sequence": {"time": [0, 1], "fault": {}, "load_step": {"mw": [0, 9], "time": [0, 1]}},
        },
        "forced_oscillation": {"input": ["tm", "vref", "load"], "sources": [1, 2]},
        "measurement": {"noise": {"dw": [1e-5, 1e-4]}},
    }


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run `powersim`, and return its output, or its message if it fails."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False):
        monkeypatch.setattr(sys, "argv", ["powersim", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr().out
        assert bool(stop.value.code) == fails, stop.value.code
        return stop.value.code if fails else json.loads(output) if "--json" in line else output

    return run


@pytest.fixture
def own_models():
    """Forget the models that a test defines."""
    before = dict(MODELS)
    yield
    MODELS.clear()
    MODELS.update(before)
