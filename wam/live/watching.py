"""`wam watch`: the alarms of live or replayed data, and their page."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Self

import numpy as np

from powersim import InputError
from powersim.support.files import PathLike
from powersim.support.network import LOOPBACK
from wam.live.alarms import Alarm, AlarmLog
from wam.live.recorder import columns_of
from wam.live.replay import Replay
from wam.live.sources import is_stream
from wam.live.stream import Block, PmuStream
from wam.live.watcher import Watcher
from wam.monitor.model import Monitor
from wam.recordings.joining import join
from wam.recordings.loading import load_recordings
from wam.recordings.options import ReadOptions
from wam.recordings.recording import Recording

log = logging.getLogger(__name__)


class Watch:
    """Watches C37.118 streams as one feed, or recordings one after another. `run` does the work.

    Without a `monitor`, one is learned from the first `learn` seconds. Each change of an alarm goes to
    `on_alarm` and into `folder`, with the data around it. With the port `http`, the page is at `url`.
    Recordings are played `speed` times faster than real time: by default 1 with a page, or else at once.
    """

    def __init__(
        self,
        sources: PathLike | Sequence[PathLike],
        monitor: Monitor | None = None,
        *,
        folder: PathLike | None = None,
        on_alarm: Callable[[Alarm], object] | None = None,
        http: int | None = None,
        host: str = LOOPBACK,
        learn: float = 30.0,
        wait: float = 0.1,
        speed: float | None = None,
        reading: ReadOptions | None = None,
    ) -> None:
        self._sources = list(sources) if isinstance(sources, list | tuple) else [sources]
        self._is_live = all(map(is_stream, self._sources))
        if not self._sources or self._is_live != any(map(is_stream, self._sources)):
            raise InputError("give either live streams or recordings")
        self._speed = (
            math.inf if self._is_live or (speed is None and http is None) else 1.0 if speed is None else speed
        )
        if not (self._speed > 0 and 0 < learn < math.inf):
            raise InputError("`speed` and `learn` must be above 0")
        self._monitor, self._learn, self._wait, self._reading = monitor, learn, wait, reading
        self.feed: PmuStream | Replay | None = None
        self.watcher: Watcher | None = None
        self.url: str | None = None
        self._is_stopped = False
        in_real_time = self._is_live or self._speed < math.inf
        if http is not None:
            from wam.live.page import Page  # an extra, whose absence should leave no folder behind
        with ExitStack() as stack:
            self.alarms = stack.enter_context(
                closing(AlarmLog(Path(folder) if folder else None, on_alarm, in_real_time))
            )
            beside = stack.enter_context(ThreadPoolExecutor(2))
            self._beside = beside.submit if in_real_time else None
            if http is not None:
                self.url = stack.enter_context(closing(Page(self, host, http))).url
            self._opened = stack.pop_all()

    def warm_up(self) -> None:
        """Load the kernels, or compile them, before data waits on that."""
        channels, rate = (self._monitor.channels, self._monitor.rate) if self._monitor else (("a",), 10.0)
        watcher = Watcher(channels, rate, AlarmLog(None, None), None, self._monitor)
        watcher.push(np.zeros(1), np.zeros((1, len(channels))))

    def _feeds(self) -> Iterator[tuple[PmuStream | Replay, float]]:
        """Each feed, and how long to learn from it."""
        monitor = self._monitor
        if self._is_live:
            self.warm_up()
            with PmuStream(
                [*map(str, self._sources)], self._wait, monitor.rate if monitor else None
            ) as stream:
                yield stream, self._learn
            return
        reading = monitor.read_options(self._reading) if monitor else self._reading
        recordings: Sequence[Recording] = load_recordings(self._sources, reading, causal=True)  # type: ignore[arg-type]
        if monitor is None and len(recordings) == len(self._sources):
            with suppress(InputError):  # files that share no time are played in turn
                recordings = [join(recordings)]
        for recording in recordings:
            if monitor is not None:
                monitor.conform(recording)
            yield Replay(recording, self._speed), min(self._learn, len(recording) / recording.rate / 3)

    def _watcher_for(self, block: Block, learn: float) -> Watcher:
        """The same one for as long as it has the block's channels and rate."""
        old = self.watcher
        if (
            old
            and old.rate == block.rate
            and (old.channels is block.channels or {*block.channels} <= {*old.channels})
        ):
            return old
        channels = block.channels
        if old:
            log.warning("The feed has new channels or another rate, so the alarms start afresh.")
            self.alarms.end(old.t)
            channels += tuple(name for name in old.channels if name not in block.channels)
        return Watcher(channels, block.rate, self.alarms, self._beside, self._monitor, learn, self._reading)

    def run(self, seconds: float | None = None) -> None:
        """Watch until the recordings end or `stop` is called, or for `seconds` from the first data."""
        deadline = None
        with closing(self._feeds()) as feeds:  # type: ignore[type-var]
            for self.feed, learn in feeds:
                self.watcher = None
                self.alarms.recording = None if isinstance(self.feed, PmuStream) else self.feed.name
                for block in self.feed:
                    self.watcher = self._watcher_for(block, learn)
                    self.watcher.push(block.t, columns_of(self.watcher.channels, block))
                    deadline = deadline or time.monotonic() + (math.inf if seconds is None else seconds)
                    if self._is_stopped or time.monotonic() > deadline:
                        return
                if self.watcher is not None:
                    self.alarms.end(self.watcher.t)

    def stop(self) -> None:
        """End `run`, from another thread."""
        self._is_stopped = True

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
