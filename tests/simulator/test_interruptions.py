"""Workers, kills and full disks change neither the data nor an earlier file."""

import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import h5py
import numpy as np
import pytest

import powersim
from powersim.datasets.writer import ResumableWriter

COUNT = 3000
GENERATE = ("powersim", "generate", "kundur-mixed", "--count", str(COUNT), "--jobs", "1", "-o")


@contextmanager
def running(*words, **options):
    child = subprocess.Popen([sys.executable, "-m", *map(str, words)], stderr=subprocess.PIPE, **options)
    try:
        yield child
    finally:
        child.kill()
        child.communicate()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_stored_some(path):
    try:
        with h5py.File(f"{path}.partial", locking=False) as file:
            return file["labels/status"][0] != b""
    except (OSError, KeyError):
        return False


def assert_same(path, other, groups=("truth", "measured", "labels")):
    with h5py.File(path) as first, h5py.File(other) as second:
        for group in groups:
            for name, values in first[group].items():
                assert values[:].tobytes() == second[group][name][:].tobytes(), name


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    path = tmp_path_factory.mktemp("expected") / "data.h5"
    yield powersim.generate("kundur-mixed", path, count=COUNT, jobs=2).path
    path.unlink()


@pytest.fixture(scope="module")
def varied(tmp_path_factory, every_draw):
    """A study of four blocks, and its dataset as one thread makes it."""
    study = powersim.Study(case="kundur", count=800, duration=2.1, rate=10, **every_draw)
    return study, powersim.generate(study, tmp_path_factory.mktemp("varied") / "data.h5", jobs=1).path


@pytest.fixture
def path(tmp_path):
    yield tmp_path / "data.h5"
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_interrupted_run_resumes_and_spares_the_earlier_file(expected, path, stop):
    earlier = powersim.generate("kundur-prbs", path, count=1).path.read_bytes()
    with running(*GENERATE, path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        wait_until(lambda: has_stored_some(path))
        child.send_signal(signal.SIGSTOP)
        with pytest.raises(powersim.InputError, match="another program"):
            powersim.generate("kundur-mixed", path, count=COUNT)
        child.send_signal(stop)
        child.send_signal(signal.SIGCONT)
        assert child.wait() != 0 and b"Traceback" not in child.stderr.read()
    assert path.read_bytes() == earlier
    with pytest.raises(powersim.InputError, match="unfinished"):
        powersim.open_dataset(f"{path}.partial")
    assert 0 < powersim.generate("kundur-mixed", path, count=COUNT, jobs=1).resumed < COUNT
    assert_same(expected, path)
    assert list(path.parent.iterdir()) == [path]


def test_every_draw_is_the_same_on_other_threads_and_after_an_interruption(varied, path, monkeypatch):
    study, alone = varied
    append = ResumableWriter.append

    def interrupted(writer, block):
        append(writer, block)
        writer._store_all()
        if writer.written > 300:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ResumableWriter, "append", interrupted)
        powersim.generate(study, path, jobs=3)
    assert powersim.generate(study, path, jobs=2).resumed == 512
    assert_same(alone, path)


def test_dask_with_a_worker_killed_midway(expected, varied, path, tmp_path_factory):
    from distributed import Client

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    with ExitStack() as stack:
        stack.enter_context(running("distributed.cli.dask_scheduler", "--port", port, *local))
        worker = ("distributed.cli.dask_worker", address, "--nthreads", 1, "--no-nanny", *local)
        workers = [
            stack.enter_context(running(*worker, cwd=tmp_path_factory.mktemp("worker"))) for _ in range(2)
        ]
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        case = powersim.load_case("kundur")
        assert repr(powersim.screen(case, cct=True, scheduler=address)) == repr(
            powersim.screen(case, cct=True)
        )
        assert_same(varied[1], powersim.generate(varied[0], path, scheduler=address).path)
        partial = path.with_suffix(".h5.partial")

        def kill_once_under_way():
            wait_until(lambda: partial.exists() and partial.stat().st_blocks > 20_000)
            workers[0].kill()

        killer = threading.Thread(target=kill_once_under_way)
        killer.start()
        powersim.generate("kundur-mixed", path, count=COUNT, scheduler=address)
        assert workers[0].poll() is not None
        killer.join()
    assert_same(expected, path)


def test_writing_over_an_open_dataset(path):
    powersim.generate("kundur-prbs", path, count=2)
    with powersim.open_dataset(path) as earlier:
        before = earlier[1].truth.values
        powersim.generate("kundur-prbs", path, count=3, seed=1)
        np.testing.assert_array_equal(earlier[1].truth.values, before)
    assert len(powersim.open_dataset(path)) == 3


def test_a_dataset_too_large_for_the_disk_is_refused(path):
    with pytest.raises(powersim.InputError, match="GB free"):
        powersim.generate(powersim.load_study("kundur-prbs").changed(duration=5000), path, count=10**7)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("words", [GENERATE, ("powersim", "simulate", "kundur", "--rate", 10_000, "-o")])
def test_a_disk_that_fills_spares_the_earlier_file(expected, kundur, path, words):
    powersim.simulate(kundur)  # so that the child has nothing to compile and store
    earlier = b"earlier"
    path.write_bytes(earlier)
    with running(
        *words,
        path,
        "--overwrite",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    ) as child:
        errors = child.stderr.read().decode()
        assert (
            child.wait() == 1
            and errors.startswith(f"error: cannot write {path}")
            and "Traceback" not in errors
        )
    assert path.read_bytes() == earlier


def test_a_run_that_never_starts_leaves_nothing(path):
    with pytest.raises(powersim.InputError, match="no Dask scheduler"):
        powersim.generate("kundur-prbs", path, scheduler="nonsense://")
    assert not list(path.parent.iterdir())
