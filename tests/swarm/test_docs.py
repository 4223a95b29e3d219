import re
from pathlib import Path

import pytest

from wam.comparison.plan import read_sweep

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[1]


def test_the_library_example_finds_the_optimum():
    exec(example("optimisers.md", "python"), names := {})
    assert names["result"].x == pytest.approx([1.5] * 10, abs=1e-3)


def test_the_array_example_learns():
    exec(example("method.md", "python"), names := {})
    assert (names["predicted"][:-1] - names["signals"][1:]).var() < 0.1 * names["signals"].var()


def test_the_sweep_example_is_valid(tmp_path):
    (tmp_path / "sweep.toml").write_text(example("optimisers.md", "toml"))
    assert len(read_sweep(tmp_path / "sweep.toml", {}).points()) == 32
