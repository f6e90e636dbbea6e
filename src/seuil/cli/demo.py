"""`seuil demo`."""

import sys
from pathlib import Path

from typer import Exit

from seuil.cli import options
from seuil.cli.dvf.options import Audience


def demo(
    audience: Audience = None,
    report: options.Report = Path("seuil-demo.html"),
    lang: options.Lang = options.Language.en,
    json: options.Json = False,
    seed: options.Seed = 0,
) -> None:
    """Run the whole study on a simulated property market, and write its page. No file is needed.

    \b
    Example:
      seuil demo --for buyer --lang fr
    """
    from tempfile import TemporaryDirectory

    from seuil import dvf
    from seuil.dvf.progress import steps
    from seuil.dvf.summary import print_study, study_document
    from seuil.presentation.console import Printer
    from seuil.presentation.json import dumps
    from seuil.presentation.words import Words
    from seuil.tables.atomic import check_outputs

    assert report is not None
    words = Words(lang)
    check_outputs([report])
    with steps(words) as progress, TemporaryDirectory(prefix="seuil-") as folder:
        label = dvf.Label(area="commune", price="per-m2")
        files = dvf.simulate(folder, rng=seed)
        done = dvf.study(files, label, goal=audience, rng=seed, progress=progress)
        progress("page")
        done.report(lang).save(report)
    if json:
        print(dumps(study_document(done, words, None)))
    else:
        print_study(done, Printer(words))
    print(words("dvf.wrote", path=report), file=sys.stderr)
    if not done.verdict.choice.met:
        raise Exit(options.GOAL_UNMET)
