"""What a command needs from its process: a clean end on a signal, and streams for any text."""

import codecs
import signal
import sys
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

#: Windows has no SIGHUP.
_TERMINATION = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
#: The signs in seuil's messages that Unicode does not decompose into ASCII.
_ASCII_SIGNS = str.maketrans(
    {"≥": ">=", "≤": "<=", "−": "-", "–": "-", "’": "'", "«": '"', "»": '"', "×": "x", "œ": "oe"}
)


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into `SystemExit`, so that temporary files are removed as on Ctrl-C.

    A signal that is already ignored, as under `nohup`, stays ignored.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    handled = [n for n in _TERMINATION if in_main_thread and signal.getsignal(n) == signal.SIG_DFL]

    def terminate(received: int, _: object) -> None:
        # Some files are removed only as Python exits: a second signal must not interrupt that.
        while handled:
            signal.signal(handled.pop(), signal.SIG_IGN)
        raise SystemExit(128 + received)

    for number in handled:
        signal.signal(number, terminate)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def transliterate_output() -> None:
    """Print the nearest ASCII for a character that the encoding of a standard stream lacks.

    A Windows pipe is in a code page, which has no narrow space for the French "20 000".
    """
    codecs.register_error("seuil-ascii", _nearest_ascii)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="seuil-ascii")


def _nearest_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    decomposed = unicodedata.normalize("NFKD", error.object[error.start].translate(_ASCII_SIGNS))
    return decomposed.encode("ascii", "ignore").decode() or "?", error.start + 1
