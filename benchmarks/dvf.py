"""The DVF study: `python -m benchmarks dvf [prepare|accuracy|drift|speed|scale|national]`.

All but `scale` read Loire-Atlantique's five years from the folder that SEUIL_TEST_DATA names.
"""

import gzip
import os
import re
import tempfile
from pathlib import Path

import polars as pl

import seuil
from benchmarks.harness import SEUIL, race, table, usage
from seuil import dvf
from seuil.dvf.model.training import audiences

PER_M2 = dvf.Label(margin=0.1, area="commune", price="per-m2")
PER_M2_OPTIONS = ["--margin", "0.10", "--area", "commune", "--price", "per-m2"]
NANTES_FLATS = (pl.col("commune") == "44109") & (pl.col("kind") == "flat")


def files():
    return sorted(Path(os.environ["SEUIL_TEST_DATA"], "dvf", "loire-atlantique").glob("*.csv.gz"))


def kept(sales, condition):
    """The sales that meet `condition`, as if the files held no other."""
    with tempfile.TemporaryDirectory() as folder:
        sales.frame().filter(condition).write_parquet(path := Path(folder, "sales.parquet"))
        return dvf.prepare(path, sales.label)


def pandas_prepare(paths):
    """The same sales and default label, as a pandas user would write them, with no row loop."""
    import pandas as pd

    codes = dict.fromkeys(["code_departement", "code_commune", "id_parcelle"], str)
    rows = pd.concat(
        [pd.read_csv(path, dtype=codes, low_memory=False).assign(file=path.name) for path in paths],
        ignore_index=True,
    )
    identity = ["file", "id_mutation", "date_mutation", "valeur_fonciere", "code_departement"]
    rows["sale"] = rows.groupby(identity, dropna=False, sort=False).ngroup()
    natures = ["Vente", "Vente en l'état futur d'achèvement", "Adjudication"]
    rows = rows[rows.nature_mutation.isin(natures)]
    rows = rows[~rows.sale.isin(rows.sale[rows.code_type_local == 4])]
    homes = rows[rows.code_type_local.isin([1, 2])]
    use = ["code_nature_culture", "code_nature_culture_speciale", "surface_terrain"]
    by_use = homes.groupby(["sale", "id_parcelle", *use], dropna=False).size()
    dwellings = by_use.groupby(["sale", "id_parcelle"]).max().groupby("sale").sum()
    sales = homes.drop_duplicates("sale").set_index("sale")[dwellings.sort_index() == 1]
    sales = sales[(sales.valeur_fonciere / sales.surface_reelle_bati).between(100, 100_000)]
    sales["land"] = (
        rows.drop_duplicates(["sale", "id_parcelle", *use]).groupby("sale").surface_terrain.sum()
    )
    month = pd.to_datetime(sales.date_mutation).dt.to_period("M")
    prices = sales.groupby(["code_departement", month]).valeur_fonciere
    below = sales.valeur_fonciere <= 0.85 * prices.transform("mean")
    return len(sales), int(below[prices.transform("size") >= 5].sum())


def prepare():
    def ours():
        sales = dvf.prepare(files())
        return len(sales), sales.below_market

    peers = {"pandas": lambda: pandas_prepare(files())}
    race("prepare, five years", ours, peers, tolerance=0, seconds=4, memory=False)


def figures(evaluation):
    areas = evaluation.average_precision, evaluation.precision_at_recall(0.7)
    return *areas, evaluation.recall_at_precision(0.7)


def floors(verdicts):
    """For buyer and agency: precision, recall, the months under the floor, and those broken."""
    cells = []
    for verdict in verdicts.values():
        if verdict.point is None:
            cells += ["unmet", "", "", ""]
        else:
            periods = verdict.backtest.periods
            cells += [verdict.point.precision, verdict.point.recall]
            cells += [sum(bool(p.under) for p in periods), sum(bool(p.broken) for p in periods)]
    return cells


FLOORS = [
    f"{who}: {what}" for who in audiences() for what in ("precision", "recall", "under", "broken")
]


def accuracy():
    sales = dvf.prepare(files(), PER_M2)
    inputs = {
        "per m²": sales,
        "default": dvf.prepare(files()),
        "per m², given the flats of Nantes alone": kept(sales, NANTES_FLATS),
    }
    rows, promises = [], []
    for name, given in inputs.items():
        study = dvf.study(given, baseline=True)
        models = {"seuil": study.evaluation, "textbook": study.baseline}
        rows += [(name, model, *figures(scores)) for model, scores in models.items()]
        promises.append((name, *floors(study.audiences)))
        if given is sales:
            among = study.frame().select(NANTES_FLATS).to_series().to_numpy()
            for model, scores in models.items():
                part = seuil.evaluate(
                    scores.source.rows("A benchmark").positive[among],
                    scores.source.rows("A benchmark").scores[among],
                )
                rows.append(("per m², its flats of Nantes", model, *figures(part)))
    table(["Label", "Model", "AP", "Precision at recall 0.7", "Recall at precision 0.7"], rows)
    table(["Label", *FLOORS], promises)


def drift():
    """The same way of choosing thresholds, as it would have gone in earlier years."""
    sales, rows = dvf.prepare(files(), PER_M2), []
    for year in (2023, 2024):
        study = dvf.study(kept(sales, pl.col("date").dt.year() <= year))
        rows.append((year, *floors(study.audiences)))
    table(["Test", *FLOORS], rows)


def command(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        return usage(SEUIL, *arguments, cwd=folder)


USAGE = ["Time", "Peak memory"]


def speed():
    page = command("dvf", "study", *files(), *PER_M2_OPTIONS, "--report", "page.html")
    table(["Command", *USAGE], [("five years to the page", *page), ("demo", *command("demo"))])


def scale():
    for departments in (10, 96):
        with tempfile.TemporaryDirectory() as folder:
            dvf.simulate(folder, sales=(sales := 53_500 * departments), departments=departments)
            used = command("dvf", "study", folder, *PER_M2_OPTIONS, "--report", "page.html")
        table(["Simulated transactions", *USAGE], [(sales, *used)])


def national():
    """One département of a file of all France, made of copies of a year under other codes."""
    with gzip.open(files()[3], "rt", encoding="utf-8") as file:
        header, rows = file.readline(), file.read()
    with tempfile.TemporaryDirectory() as folder:
        with gzip.open(path := Path(folder, "full.csv.gz"), "wt", 1, "utf-8") as file:
            file.write(header)
            for code in range(10, 10 + (copies := 4_000_000 // rows.count("\n") + 1)):
                file.write(re.sub(r",44(?=\d{3})", f",{code}", rows))
        used = command("dvf", "prepare", path, "--department", "44", "--output", "sales.parquet")
    table(["Rows", *USAGE], [(copies * rows.count("\n"), *used)])


def main(words):
    # A child's peak memory starts at its parent's, so the commands run while this one is small.
    for job in (speed, scale, national, prepare, accuracy, drift):
        if not words or job.__name__ in words:
            job()
