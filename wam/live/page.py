"""The operator's page: read-only, and with nothing loaded from elsewhere."""

import ipaddress
import logging
import socket
import threading
from importlib import resources
from typing import Any, Protocol
from urllib.parse import urlsplit

import numpy as np
import orjson

from powersim import InputError
from powersim.support.network import address_of, listening_socket
from wam.live.watcher import Watcher

try:
    import flask
    import waitress

    PLOTLY = resources.files("plotly") / "package_data" / "plotly.min.js"
except ImportError as error:
    raise InputError('the page needs an extra: pip install "powersim-wam[page]"') from error

MAX_CONNECTIONS = 64
SECONDS_SHOWN = 30
TRACES_SHOWN = 6
_MOST_POINTS = 4000
_HEADERS = {
    # Plotly styles its own elements inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Watched(Protocol):
    @property
    def watcher(self) -> Watcher | None: ...
    @property
    def feed(self) -> Any: ...


def _traces(watcher: Watcher, chosen: str | None) -> dict[str, Any]:
    """The latest seconds of some channels, and of one channel with its forecast."""
    forecaster, count = watcher.forecaster, min(round(SECONDS_SHOWN * watcher.rate), _MOST_POINTS)
    targets = list(forecaster.targets or forecaster.likely_targets)
    column = watcher.channels.index(chosen) if chosen in watcher.channels else targets[0]
    columns = [column, *targets[:: -(-len(targets) // TRACES_SHOWN)]]
    t, values = watcher.history.rows(watcher.history.count - count, columns)
    names = [watcher.channels[k] for k in columns]
    traces = {
        "t": (t - watcher.t).astype("f4"),
        "names": names,
        "values": np.ascontiguousarray(values.T, "f4"),
    }
    if column in forecaster.targets:
        own = targets.index(column) + len(targets) * np.arange(3)
        t, values = forecaster.forecasts.rows(forecaster.forecasts.count - count, own.tolist())
        traces["forecast"] = np.ascontiguousarray(np.column_stack([t - watcher.t, values]).T, "f4")
    return traces


def state_of(watch: Watched, chosen: str | None) -> dict[str, Any]:
    """All that the page shows."""
    watcher, feed = watch.watcher, watch.feed
    if watcher is None or not watcher.history.count:
        return {"state": "waiting", "sources": feed.health() if feed else []}
    return {
        "state": watcher.state,
        "t": watcher.t,
        "rate": watcher.rate,
        "channel_count": len(watcher.channels),
        "target_count": len(watcher.forecaster.targets),
        "traces": _traces(watcher, chosen),
        "alarms": [dict(alarm) for alarm in list(watcher.alarms.latest)],
        "modes": watcher.oscillations.modes,
        "ranking": watcher.oscillations.ranking,
        "sources": feed.health(),
    }


def _is_own_name(host: str, listening_on: str) -> bool:
    """Another site's name can be made to lead here, but an address cannot."""
    is_local = ipaddress.ip_address(listening_on).is_loopback
    try:
        return ipaddress.ip_address(host).is_loopback or not is_local
    except ValueError:
        return host == "localhost" or (not is_local and host == socket.gethostname().lower())


def make_app(watch: Watched, listening_on: str, host: str) -> flask.Flask:
    app = flask.Flask(__name__)

    def json_of(content: object) -> flask.Response:
        text = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
        return flask.Response(text, mimetype="application/json", headers={"Cache-Control": "no-store"})

    @app.before_request
    def refuse_other_sites() -> None:
        address = flask.request.headers.get("Host", "")
        try:
            name = urlsplit(f"//{address}").hostname or ""
        except ValueError:
            flask.abort(403)
        is_own = name == host.lower() or _is_own_name(name, listening_on)
        if not is_own or flask.request.headers.get("Origin") not in (None, f"http://{address}"):
            flask.abort(403)

    @app.after_request
    def restrict(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def index() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/plotly.js")
    def plotly() -> flask.Response:
        return flask.send_file(str(PLOTLY), "text/javascript")

    @app.get("/channels")
    def channels() -> flask.Response:
        watcher = watch.watcher
        targets = [watcher.channels[k] for k in watcher.forecaster.targets] if watcher else []
        return json_of({"targets": targets, "channels": watcher.channels if watcher else []})

    @app.get("/state")
    def state() -> flask.Response:
        return json_of(state_of(watch, flask.request.args.get("channel")))

    return app


class Page:
    """Serves the page at `url`, on threads of its own."""

    def __init__(self, watch: Watched, host: str, port: int) -> None:
        listener = listening_socket(host, port)
        self.url = f"http://{address_of(listener)}/"
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever two requests meet
        self._server = waitress.create_server(
            make_app(watch, listener.getsockname()[0], host),
            sockets=[listener],
            threads=1,
            connection_limit=MAX_CONNECTIONS,
            channel_timeout=30,
            max_request_body_size=1024,
            max_request_header_size=16_384,
        )
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: waitress.wasyncore.close_all(self._server._map))
        self._thread.join(5)
