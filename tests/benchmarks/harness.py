"""What every benchmark shares: a clock, a memory gauge and the closing line of JSON."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil


def timed(function):
    started = time.perf_counter()
    result = function()
    return result, time.perf_counter() - started


@contextmanager
def peak_memory(children_only=False):
    """Yields a gauge whose `.gb` is the most that this process and its children held at one time.

    Its `.samples` has every reading, by `time.time()`.
    """
    gauge, done = SimpleNamespace(gb=0.0, samples={}), threading.Event()
    itself = [] if children_only else [psutil.Process()]

    def watch():
        while True:
            resident = _resident_bytes([*itself, *psutil.Process().children(recursive=True)])
            gauge.samples[time.time()] = resident / 1e9
            gauge.gb = max(gauge.gb, resident / 1e9)
            if done.wait(0.5):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield gauge
    finally:
        done.set()
        watcher.join()


def _resident_bytes(processes):
    """A child that Java is starting shows all of Java's memory as its own, so each Java command counts once."""
    sizes = {}
    for process in processes:
        with suppress(psutil.Error):
            command, size = tuple(process.cmdline()), process.memory_info().rss
            owner = command if command and command[0].endswith("java") else process.pid
            sizes[owner] = max(size, sizes.get(owner, 0))
    return sum(sizes.values())


def report(case, *, peer_seconds, our_seconds, agrees, **more):
    ratio = None if peer_seconds is None else peer_seconds / our_seconds
    figures = {
        "ratio": ratio,
        "agrees": bool(agrees),
        "peer_seconds": peer_seconds,
        "our_seconds": our_seconds,
    }
    rounded = {k: float(f"{v:.6g}") if isinstance(v, float) else v for k, v in {**figures, **more}.items()}
    print(json.dumps({"case": case, **rounded}, default=lambda value: value.item()))
