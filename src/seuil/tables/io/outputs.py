"""Outputs, checked before any work: writable, and never in the place of an input."""

import mimetypes
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from seuil.core.atomic import check_place
from seuil.core.errors import InputError
from seuil.core.types import PathName
from seuil.tables.io.paths import expand


def check_outputs(outputs: Iterable[PathName | None], inputs: Iterable[PathName] = ()) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy another file."""
    inputs = list(inputs)
    read = expand(inputs) if inputs else []
    written: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None):
        check_place(path)
        if any(_same_file(path, file) for file in read):
            raise InputError(f"{path} is also an input, and would be lost. Choose another name.")
        if path.resolve() in written:
            raise InputError(f"{path} is named for two outputs. Give each its own name.")
        written.add(path.resolve())


def check_page_name(path: PathName) -> None:
    """Refuse to write a web page under the suffix of another format."""
    if mimetypes.guess_type(Path(path).name)[0] not in (None, "text/html"):
        raise InputError(
            f"The report is a web page, so {path} would not open. End its name with .html. "
            "For a PDF, print the page from a browser."
        )


def _same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return False
