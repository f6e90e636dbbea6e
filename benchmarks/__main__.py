"""The one runner: `python -m benchmarks SUITE [WORD...]`.

A suite is a module of this folder with a `main(words)`. The words pick some of its jobs.
"""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
SUITES = [
    module.name
    for module in pkgutil.iter_modules([str(HERE)])
    if not module.ispkg and "\ndef main(" in (HERE / f"{module.name}.py").read_text("utf-8")
]

if len(sys.argv) < 2 or sys.argv[1] not in SUITES:
    sys.exit(f"Usage: python -m benchmarks {{{'|'.join(SUITES)}}} [WORD...]")
import_module(f"benchmarks.{sys.argv[1]}").main(sys.argv[2:])
