"""From a Vega-Lite specification to SVG, in this process or in background processes.

vl-convert takes a third of a second to start and holds the GIL while it draws, so threads cannot
overlap it with other work. A command that will write a page starts processes for it instead.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from queue import SimpleQueue
from typing import Any

from seuil.core.threads import workers

_MAX_PROCESSES = 2  # each takes about 150 MB, and a page has too few charts to gain from more
_WORKER = """
import pickle, sys, vl_convert
warm_up = {"data": {"values": [{"x": 1}]}, "mark": "line", "encoding": {"x": {"field": "x"}}}
vl_convert.vegalite_to_svg(warm_up)
while True:
    spec = pickle.load(sys.stdin.buffer)
    pickle.dump(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]), sys.stdout.buffer)
    sys.stdout.buffer.flush()
"""

Chart = Mapping[str, Any]
_submit: ContextVar[Callable[[Chart], Callable[[], str | None]] | None] = ContextVar(
    "submit", default=None
)


def start_svg(spec: Chart) -> Callable[[], str]:
    """Start to draw a chart, and return a function that waits for its SVG."""
    if (submit := _submit.get()) is None:
        return partial(_draw, spec)
    result = submit(spec)
    # If a process failed, drawing here gives the chart or the true error.
    return lambda: result() or _draw(spec)


@contextmanager
def background_drawing() -> Iterator[None]:
    """Within this block, other processes draw the charts. It does nothing on a single core."""
    count = min(workers() - 1, _MAX_PROCESSES)  # one core goes on with the analysis
    if not count or "vl_convert" in sys.modules:
        yield
        return
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def exchange(spec: Chart) -> str | None:
        process = idle.get()
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            pickle.dump(spec, process.stdin)
            process.stdin.flush()
            return str(pickle.load(process.stdout))
        except (OSError, EOFError, ValueError, pickle.PickleError):
            return None
        finally:
            idle.put(process)

    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(count))
        for _ in range(count):
            idle.put(stack.enter_context(_worker_process()))
        stack.callback(_submit.reset, _submit.set(lambda s: threads.submit(exchange, s).result))
        yield


@contextmanager
def _worker_process() -> Iterator["subprocess.Popen[bytes]"]:
    # -P keeps the current folder out of the import path.
    command, pipe = [sys.executable, "-P", "-c", _WORKER], subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        with suppress(OSError), process:  # closes its pipes, and waits for it
            pass


def _draw(spec: Chart) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(dict(spec), allowed_base_urls=[])
