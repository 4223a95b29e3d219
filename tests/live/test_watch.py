"""`wam watch` on replays and on a served grid, and its page in a browser."""

import http.client
import json
import shutil
import sys
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from typer.testing import CliRunner

import powersim
import wam
from powersim import Fault, Forcing, InputError, SimulatedPmus
from wam.cli import app
from wam.live.history import History

RATE = 30
STORY = Fault(8, 50, 50.05, 0.02), Forcing(3, "1", 1.4, 0.03, 80, 120)


def recording_of(events=(), seconds=160, seed=0):
    pmus = SimulatedPmus(powersim.load_case("kundur"), events, rate=RATE, seed=seed)
    t = np.arange(seconds * RATE) / RATE
    return wam.Recording("run", RATE, t, pmus.layout.channels, pmus.measure(len(t)))


@pytest.fixture(scope="module")
def monitor():
    return wam.train(recording_of(seed=1), inputs=(), without=("network",))


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    run, path = recording_of(STORY), tmp_path_factory.mktemp("story") / "story.csv"
    run.values[150 * RATE : 153 * RATE] = np.nan
    powersim.write_csv(powersim.Traces(run.t, run.channels, run.values), path)
    return path


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def in_thread(task):
    thread = threading.Thread(target=task.run)
    with task:
        thread.start()
        try:
            yield task
        finally:
            task.stop()
            thread.join()


@pytest.mark.parametrize("has_model", [True, False])
def test_a_replay_raises_each_alarm_names_the_source_and_keeps_the_data(story, monitor, tmp_path, has_model):
    monitor.save(tmp_path / "model.h5")
    words = ["watch", story, "-o", tmp_path / "out", *(["--model", tmp_path / "model.h5"] * has_model)]
    printed = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout
    assert printed == (tmp_path / "out" / "alarms.jsonl").read_text()
    last = {line["alarm"]: line for line in map(json.loads, printed.splitlines())}
    event = next(alarm for alarm in last.values() if alarm["kind"] == "event")
    (forced,) = (alarm for alarm in last.values() if alarm["kind"] == "oscillation")
    (blind,) = (alarm for alarm in last.values() if alarm["kind"] == "blind")
    assert 50 <= event["start"] <= 50.11 and event["channel"].startswith("dw_")
    assert 80 < forced["start"] < 90 < 120 < forced["end"] < 140
    assert forced["frequency_hz"] == pytest.approx(1.4, abs=0.03) and "3" in forced["source"]
    assert (blind["start"], blind["end"]) == pytest.approx((151, 153), abs=0.1)
    kept = wam.load_recordings(event["data"])[0]
    assert kept.t[0] == pytest.approx(20, abs=0.2) and 80 <= kept.t[-1] < 82
    assert np.nanmin(kept.select(["vm_8"]).values) < 0.7


def test_a_killed_server_shows_as_blind_and_then_recovers(monitor):
    def server(port):
        return powersim.PmuServer(SimulatedPmus(powersim.load_case("kundur"), rate=2 * RATE), port)

    changes, first = [], server(0)
    with in_thread(wam.Watch(first.url, monitor, on_alarm=changes.append)) as watch:
        with in_thread(first):
            wait_until(lambda: watch.watcher and watch.watcher.history.count > 10)
        wait_until(lambda: watch.watcher.state == "blind")
        with in_thread(server(urlsplit(first.url).port)):
            wait_until(lambda: watch.watcher.state != "blind")
            assert [line["change"] for line in changes if line["kind"] == "blind"] == ["raised", "cleared"]
    assert watch.watcher.rate == RATE and changes[0]["time"].endswith("+00:00")


def test_the_history_holds_the_latest_rows():
    history, rows = History(10, 2), np.arange(80.0).reshape(40, 2)
    for first, stop in [(0, 3), (3, 12), (12, 37), (37, 40)]:
        history.add(rows[first:stop, 0], rows[first:stop])
        np.testing.assert_array_equal(history.rows(0)[1], rows[max(0, stop - 10) : stop])
    assert history.rows(38, [1])[1].tolist() == [[77], [79]]


def test_mistakes_are_named(story, monitor, serve, device):
    with pytest.raises(InputError, match="either"):
        wam.Watch([story, "tcp://127.0.0.1:1"])
    for pmu, message in [(device(), "a multiple of 30"), (device(rate=30), "dw_1_1")]:
        with wam.Watch(serve(pmu).url, monitor) as watch, pytest.raises(InputError, match=message):
            watch.run()


def test_the_page_is_read_only_and_for_this_machine_alone(story):
    def status(method="GET", path="/state", **headers):
        connection = http.client.HTTPConnection(address, timeout=10)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            connection.close()
            return response.status

    with wam.Watch(story, http=0) as watch:
        address = urlsplit(watch.url).netloc
        assert address.startswith("127.0.0.1:")
        assert status() == status(Host="localhost:80") == status(Origin=f"http://{address}") == 200
        assert status(Host="other.example") == status(Origin="http://other.example") == 403
        assert status(Host="[") in (400, 403)  # from 3.1 on, waitress refuses it first
        assert (status("POST"), status(path="/static/../page.py")) == (405, 404)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium is installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.mark.parametrize("width", [1366, 375])
def test_the_page_in_a_browser(browser, serve, device, width):
    name, page = "<img src=x>&lt;", browser.new_page(viewport={"width": width, "height": 768})
    server, seen, errors = serve(device(name=name.encode())), [], []
    page.on("request", lambda request: seen.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    with in_thread(wam.Watch(server.url, http=0, learn=600)) as watch:
        page.goto(watch.url)
        page.wait_for_selector("#forecast .js-line", state="attached")
        assert page.inner_text(".pmus") == name and not page.query_selector("img")
        page.wait_for_selector("header.alarm")  # the device's frequency is a sawtooth
        assert name in page.inner_text("h1")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        with page.expect_request(lambda request: "rocof" in request.url):
            page.select_option("#channel", f"{name} rocof")
        server.kill()
        page.wait_for_selector("body.dead")
        assert "blind" in page.inner_text("h1") and "stands" in page.inner_text("#alarms")
    page.wait_for_selector("body.lost")
    page.close()
    assert not errors and all(url.startswith(watch.url) for url in seen)


def test_a_missing_extra_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "flask", None)
    monkeypatch.delitem(sys.modules, "wam.live.page", raising=False)
    with pytest.raises(powersim.InputError, match=r"powersim-wam\[page\]"):
        wam.Watch("run.csv", folder=tmp_path / "alarms", http=0)
    assert not (tmp_path / "alarms").exists()
