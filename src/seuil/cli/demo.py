"""`seuil demo`."""

from pathlib import Path

from seuil.cli import options
from seuil.cli.dvf.options import Audience
from seuil.cli.dvf.study import study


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

    from seuil.dvf import simulate

    with TemporaryDirectory(prefix="seuil-") as folder:
        study(
            [str(file) for file in simulate(folder, rng=seed)],
            area="commune",
            price="per-m2",
            audience=audience,
            report=report,
            lang=lang,
            json=json,
            seed=seed,
        )
