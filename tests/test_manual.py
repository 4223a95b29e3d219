"""The manual's examples run as they are written, its links lead somewhere, and the reference is whole."""

import importlib
import inspect
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from powersim.models import MODELS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# What a page's Python must have found.
EXPECTED = {
    "optimisers.md": lambda names: names["result"].x == pytest.approx([1.5] * 10, abs=1e-3),
    "pnn.md": lambda names: names["model"].score(names["X"][400:], names["y"][400:]) > 0.9,
    "tutorial.md": lambda names: names["result"].mse() < names["result"].mse("last sample"),
    "evaluation.md": lambda names: names["result"].mse("mine") < 0.5 * names["result"].mse("last sample"),
}


def examples(page):
    return re.findall(r"```(sh|python|toml)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run_shell(text):
    with socket.create_server(("127.0.0.1", 0)) as free:
        text = text.replace("4712", str(free.getsockname()[1]))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = subprocess.Popen(["sh", "-ec", text], env=os.environ | {"PATH": path}, start_new_session=True)
    try:
        assert shell.wait() == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGTERM)
    for output in re.findall(r"(?:-o|--plot|--report) (\S+)", text):
        assert Path(output).exists()


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/example", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(MODELS, "EXAC4", None)  # so that the manual's own model is removed again
    del MODELS["EXAC4"]
    names = {}
    for language, text in examples(page):
        if language == "toml":
            Path(re.match(r"# (\S+\.toml)\n", text)[1]).write_text(text)
        elif language == "sh":
            run_shell(text)
        else:
            if "import torch" in text:
                pytest.importorskip("torch", reason="PyTorch is only in the benchmark extra")
            exec(text, names)
    assert page.name not in EXPECTED or EXPECTED[page.name](names)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


@pytest.mark.parametrize("package", ["powersim", "wam", "wam.swarm", "wam.srn", "wam.pnn", "wam.recordings"])
def test_public_names_have_docstrings(package):
    module = importlib.import_module(package)
    public = {name: getattr(module, name) for name in module.__all__}
    # A dataclass with none gets its signature as one.
    assert not [
        name
        for name, item in public.items()
        if inspect.isclass(item) | inspect.isfunction(item)
        and (item.__doc__ or f"{name}(").startswith(f"{name}(")
    ]
