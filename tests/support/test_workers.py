import threading
import time
from concurrent.futures import Future
from contextlib import closing

import pytest

from powersim.support import cluster
from powersim.support.errors import InputError
from powersim.support.files import is_overwriting, overwriting
from powersim.support.workers import in_parts, ordered_map


def test_maps_and_parts_nest_without_deadlock():
    def inner(k):
        done = []
        in_parts(lambda first, stop: done.extend(range(first, stop)), k, 4)
        return sum(done)

    totals = ordered_map(lambda n: sum(ordered_map(inner, range(n))), range(12))
    assert list(totals) == [sum(sum(range(k)) for k in range(n)) for n in range(12)]


def test_jobs_bound_the_threads_and_workers_share_the_callers_settings():
    with overwriting():
        found = set(ordered_map(lambda _: (threading.get_ident(), is_overwriting()), range(20), jobs=1))
    assert [overwrites for _, overwrites in found] == [True]


def test_nothing_runs_on_after_an_error():
    running = set()

    def work(k):
        running.add(k)
        time.sleep(0.01 * k)
        running.remove(k)
        return 1 / k

    with pytest.raises(ZeroDivisionError):
        list(ordered_map(work, range(9), jobs=3))
    assert not running


@pytest.fixture
def empty_cluster(tmp_path):
    from distributed import LocalCluster

    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, local_directory=tmp_path, **options) as local:
        yield local


def test_a_scheduler_without_workers_is_reported(empty_cluster, monkeypatch, caplog):
    monkeypatch.setattr(cluster, "SECONDS_WITHOUT_WORKERS", 0)
    with pytest.raises(InputError, match="has no worker"):
        list(ordered_map(abs, [-1], scheduler=empty_cluster.scheduler_address))
    assert "Waiting for a worker" in caplog.text


@pytest.mark.parametrize("joins_late", [False, True])
def test_a_worker_with_other_code_is_refused(empty_cluster, monkeypatch, joins_late):
    def items():
        empty_cluster.scale(1)
        yield -1

    if not joins_late:
        empty_cluster.scale(1)
        assert list(ordered_map(abs, [-1], scheduler=empty_cluster.scheduler_address)) == [1]
    here = threading.get_ident()
    monkeypatch.setattr(cluster, "code_digest", lambda package: str(threading.get_ident() == here))
    with pytest.raises(InputError, match="another version"):
        list(ordered_map(abs, items(), scheduler=empty_cluster.scheduler_address))


def test_a_result_that_dask_mistook_for_an_error_is_computed_again(empty_cluster):
    empty_cluster.scale(1)
    mistaken = Future()
    mistaken.set_exception(TypeError("cannot unpack non-iterable int object"))
    with closing(cluster.Cluster(empty_cluster.scheduler_address, abs)) as workers:
        assert workers.result(mistaken, -3) == 3
