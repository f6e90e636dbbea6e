import dataclasses
import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import seuil
from seuil import InputError, dvf
from tests.phrases import says

HOME = {"commune": "Sim-Belbourg", "kind": "flat", "surface": 50}
DECEMBER = (pl.col("date").dt.strftime("%Y-%m") == "2024-12") & (pl.col("commune") == "00001")


@pytest.fixture(scope="module")
def path(study, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.seuil"
    study.model.save(path)
    return path


@pytest.fixture(scope="module")
def rank(study):
    def rank(*rows, model=study.model, history=study.sales):
        return dvf.predict(model, pl.DataFrame([HOME | row for row in rows]), history)

    return rank


def test_the_model_uses_the_newest_months_and_never_trains_on_its_thresholds(study):
    months = {"training": ("2022-11", "2023-12"), "threshold": ("2024-01", "2024-12")}
    assert study.model.periods == months
    metrics = study.model.metrics
    assert metrics["full"]["average_precision"] > metrics["bare"]["average_precision"]
    assert all(study.model.choices[detail].expected.recall > 0.75 for detail in metrics)


def test_each_level_of_detail_keeps_the_floor_or_flags_nothing(study):
    goal = seuil.FBeta(2, floor=seuil.MinPrecision(0.8))
    model = dvf.ListingModel.from_recipe(study.sales, dataclasses.replace(study.recipe, goal=goal))
    precisions = model.frame()["precision"].drop_nulls()
    assert (len(precisions) > 2, precisions.min() >= 0.8) == (True, True)


def test_the_file_gives_the_same_answers_and_holds_no_sale(study, path, rank):
    loaded = dvf.ListingModel.load(path)
    assert loaded.frame().equals(study.model.frame())
    assert loaded.choices["bare"].to_dict() == study.model.choices["bare"].to_dict()
    assert rank({}, model=path).frame().equals(rank({}).frame())
    text = gzip.decompress(path.read_bytes()).decode()
    assert not re.search(r"simulated-\d|\d{8}AB\d{4}|\d{4}-\d\d-\d\d", text)


def test_listings_are_ranked_and_flagged_at_the_threshold_of_their_detail(study, rank):
    place = study.sales.frame().filter(DECEMBER).select("longitude", "latitude").row(0, named=True)
    rows = [{"n": 0, "surface": 15}, {"n": 1, "surface": 140, "rooms": 6}, {"n": 2} | place]
    ranked = rank(*rows, {"n": 3, "rooms": 2} | place).frame()
    assert ranked["score"].is_sorted(descending=True)
    assert ranked["n"][0] == 1  # large flats are cheap by the m²
    expected = [choice.threshold for choice in study.model.choices.values()][:4]
    assert ranked.sort("n")["threshold"].to_list() == expected
    assert ranked["flagged"].to_list() == (ranked["score"] >= ranked["threshold"]).to_list()


def test_the_limit_follows_the_label_and_the_asking_price_leaves_the_score_alone(study, rank):
    limit = int(0.9 * 50 * study.sales.frame().filter(DECEMBER)["reference"][0])
    ranked = rank({"price": limit}, {"price": limit + 1}, {"price": None}).frame()
    assert ranked["price_limit"].to_list() == [limit] * 3
    assert ranked["already_below"].to_list() == [True, False, None]
    assert ranked["score"].n_unique() == 1
    assert ranked["reference_month"][0] == "2024-12"
    assert re.fullmatch(r"10% under €[\d,]+ per m², the mean of .* 2024-12", ranked["rule"][0])


def test_a_commune_outside_the_area_is_named_and_not_scored(rank):
    ranked = rank({"commune": "Sim-Belbour"}, {"commune": "1"}, {"commune": "SIM BELBOURG"})
    found = ["Sim-Belbourg (00001)"] * 2 + [None]
    assert (ranked.scored, ranked.frame()["commune_found"].to_list()) == (2, found)
    assert ranked.frame().select("score", "flagged").row(-1) == (None, None)
    assert re.match(r"“Sim-Belbour” is not.*mean Sim-Belbourg \(00001\)", ranked.notices[0])
    with pytest.raises(InputError, match=r"No listing can be scored.*Paris"):
        rank({"commune": "Paris"})


def test_a_postcode_of_another_department_marks_a_namesake(rank):
    ranked = rank({"Code postal": "00100"}, {"Code postal": "16250"})
    assert ranked.frame()["commune_found"].to_list() == ["Sim-Belbourg (00001)", None]


def test_postcodes_are_not_taken_for_insee_codes(rank):
    with pytest.raises(InputError, match="look like postcodes"):
        rank({"commune": "44100"}, {"commune": "44000"})


def test_the_notes_of_a_long_list_are_cut_short_but_all_written(rank):
    ranked = rank({}, *({"commune": f"Ailleurs {letter}"} for letter in "abcdefghijklmnop"))
    assert (len(ranked.notices), ranked.frame()["note"].n_unique()) == (11, 17)


def test_a_swapped_position_is_not_used(rank):
    ranked = rank({"longitude": 47.2, "latitude": -1.5}, {"longitude": None, "latitude": None})
    assert ranked.frame()["score"].n_unique() == 1
    assert "swapped" in ranked.notices[0]


def test_without_a_threshold_for_its_detail_a_listing_has_a_score_and_no_flag(study, rank):
    choices = {detail: each for detail, each in study.model.choices.items() if detail != "bare"}
    model = dataclasses.replace(study.model, choices=choices)
    ranked = rank({"rooms": None}, {"rooms": 2}, model=model)
    assert (ranked.scored, ranked.undecided, ranked.frame()["flagged"].null_count()) == (2, 1, 1)
    assert says(ranked.notices[0], "listings.too-bare")


def test_a_thin_history_is_pointed_out(study, rank, tmp_path):
    study.sales.frame().filter(DECEMBER).write_parquet(tmp_path / "thin.parquet")
    ranked = rank({}, {"commune": "00002"}, history=tmp_path / "thin.parquet")
    assert says(ranked.notices[0], "listings.commune-not-in-history", name="00002")
    assert says(ranked.notices[1], "listings.thin-history")


def test_an_old_history_is_pointed_out(study, rank, tmp_path):
    study.sales.frame().filter(pl.col("date").dt.year() < 2024).write_parquet(
        tmp_path / "a.parquet"
    )
    assert says(
        rank({}, history=tmp_path / "a.parquet").notices[0], "listings.old-history", last="2023-12"
    )
    assert rank({}).notices == []


def test_a_position_counts_only_where_the_history_has_some(study, rank, tmp_path):
    study.sales.frame().drop("longitude", "latitude").write_parquet(tmp_path / "raw.parquet")
    ranked = rank({"longitude": -1.5, "latitude": 47.2}, history=tmp_path / "raw.parquet")
    assert ranked.frame()["threshold"].item() == study.model.choices["bare"].threshold


def test_a_french_spreadsheet_keeps_its_cells_and_its_own_score(study, rank, tmp_path):
    header = "Réf;Ville;Type de bien;Surface (m²);Prix/m²;Prix demandé;Score"
    row = "007;sim-belbourg;Appartement T2;50,5;4 000;202 000 €;A"
    (tmp_path / "in.csv").write_text(f"{header}\r\n{row}\r\n", encoding="cp1252", newline="")
    dvf.predict(study.model, tmp_path / "in.csv", study.sales, lang="fr").save(tmp_path / "out.csv")
    score = str(rank({"surface": 50.5, "rooms": 2}).frame()["score"][0]).replace(".", ",")
    lines = (tmp_path / "out.csv").read_text("cp1252").splitlines()
    assert lines[0].startswith(f"{header};seuil_score;flagged")
    assert lines[1].startswith(f"{row};{score};")


def test_a_pandas_frame_is_read_like_a_polars_one(study, rank):
    mixed = pd.DataFrame([HOME | {"rooms": 2}, HOME | {"rooms": "NC"}])
    ranked = dvf.predict(study.model, mixed, study.sales)
    assert ranked.frame().equals(rank({"rooms": "2"}, {"rooms": "NC"}).frame())
    with pytest.raises(InputError, match="a file, or a data frame"):
        dvf.predict(study.model, [1, 2], study.sales)


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ({"kind": "Terrain", "surface": 15_000}, "“kind” is not house or flat"),
        ({"kind": None}, "“kind” is not house or flat"),
        ({"surface": None}, "no number in “surface”"),
        ({"commune": None}, "nothing in “commune”"),
    ],
)
def test_a_listing_that_cannot_be_scored_comes_last_with_the_reason(rank, row, note):
    ranked = rank(row, {})
    assert ranked.frame()["score"].is_null().to_list() == [False, True]
    assert ranked.frame()["note"].to_list() == [None, *ranked.notices]
    assert note in ranked.notices[0]


def test_an_address_sets_the_threshold_of_its_quality(study, rank):
    sale = study.sales.frame().filter(DECEMBER, kind="flat").row(0, named=True)
    typed = [f"{sale['number']} {sale['street_name']}", sale["street_name"], "1 rue Inconnue"]
    ranked = rank(*({"n": n, "adresse": text.lower()} for n, text in enumerate(typed)))
    frame, metrics = ranked.frame().sort("n"), study.model.metrics
    assert frame["located_by"].to_list() == ["number", "street", "commune"]
    expected = [study.model.choices[detail].threshold for detail in ("number", "street", "bare")]
    assert (frame["threshold"].to_list(), frame["score"].n_unique()) == (expected, 3)
    assert metrics["number"]["average_precision"] > metrics["bare"]["average_precision"] + 0.05


def test_one_huge_deed_does_not_lift_the_limit(study, rank, tmp_path):
    sales = study.sales.frame()
    huge = sales.filter(DECEMBER).head(1).with_columns(price=pl.col("surface") * 90_000)
    pl.concat([sales, huge]).write_parquet(tmp_path / "huge.parquet")
    limit = rank({}, history=tmp_path / "huge.parquet").frame()["price_limit"].item()
    assert limit == rank({}).frame()["price_limit"].item()


def test_a_label_of_total_prices_is_explained(study, rank):
    model = dataclasses.replace(study.model, label=dvf.Label())
    assert "15% under the mean of its département. Small homes" in rank({}, model=model).notices[0]


def test_a_rent_is_not_below_the_market(rank):
    assert rank({"price": "3 500 €/mois"}).frame()["already_below"].item() is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda notes: notes.clear(), "not a model of property sales"),
        (lambda notes: notes["dvf"].pop("settings"), "is damaged"),
        (lambda notes: notes["dvf"].update(features=99), "A newer seuil"),
    ],
)
def test_another_model_file_is_refused(path, tmp_path, change, message):
    classifier = seuil.load(path)
    notes = json.loads(json.dumps(classifier.notes_))
    change(notes)
    classifier.save(tmp_path / "other.seuil", notes=notes)
    with pytest.raises(InputError, match=message):
        dvf.ListingModel.load(tmp_path / "other.seuil")


def stored(version):
    """The fixtures come from a simulated market. Never write them again."""
    history = f"{min(version, 2)}-history.parquet"  # version 3 has the sales of version 2
    names = (f"{version}.seuil", f"{version}-listings.csv", history)
    return [str(Path(__file__).parent / "fixtures" / f"version-{name}") for name in names]


def assert_stored_answers(version, tolerance):
    ranked = dvf.predict(*stored(version)).frame()
    scores, limits = (ranked[name].cast(float) for name in ("expected_score", "expected_limit"))
    assert ranked["score"].to_list() == pytest.approx(scores.to_list(), abs=tolerance)
    assert ranked["price_limit"].to_list() == pytest.approx(limits.to_list(), rel=1e-3)
    assert ranked["flagged"].cast(str).to_list() == ranked["expected_flag"].to_list()


@pytest.mark.stored
def test_a_version_1_model_still_gives_its_answers():
    assert_stored_answers(1, 0.01)


@pytest.mark.stored
def test_a_version_2_model_still_gives_its_answers():
    assert_stored_answers(2, 1e-6)


@pytest.mark.stored
def test_a_version_3_model_still_gives_its_answers_and_its_choices():
    assert_stored_answers(3, 1e-6)
    written = seuil.load(stored(3)[0]).notes_["dvf"]["choices"]
    choices = dvf.ListingModel.load(stored(3)[0]).choices
    assert choices.keys() == written.keys()
    assert all(choice.chosen and choice.expected.recall > 0.8 for choice in choices.values())


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_earlier_model_keeps_every_figure_when_it_is_opened_and_saved_again(version, tmp_path):
    dvf.ListingModel.load(stored(version)[0]).save(tmp_path / "again.seuil")
    written = seuil.load(stored(version)[0]).notes_["dvf"]["settings"]
    rows = dvf.ListingModel.load(tmp_path / "again.seuil").frame().to_dicts()
    assert {row.pop("detail"): row for row in rows} == {
        detail: {name: text and float(text) for name, text in figures.items()}
        for detail, figures in written.items()
    }


@pytest.mark.stored
def test_a_version_1_model_uses_a_number_but_not_a_street_alone(study):
    sale = study.sales.frame().filter(DECEMBER, kind="flat").row(-1, named=True)
    street, position = sale["street_name"], {axis: sale[axis] for axis in ("longitude", "latitude")}
    rows = [{"adresse": f"{sale['number']} {street}"}, position, {"adresse": street}, {}]
    listings = [HOME | row | {"n": n} for n, row in enumerate(rows)]
    ranked = dvf.predict(stored(1)[0], listings, study.sales).frame().sort("n")
    number, given, by_street, bare = ranked.select("score", "threshold").rows()
    assert number == given != by_street == bare
    assert says(ranked["note"][2], "listings.old-model")


@pytest.mark.slow
@pytest.mark.stored
def test_stored_models_give_the_same_scores_under_another_blas_kernel():
    models = [stored(1), stored(2), stored(3)]
    each = f"[dvf.predict(*model).frame()['score'].to_list() for model in {models}]"
    script = f"from seuil import dvf; print({each})"
    # Every x86-64 processor runs this kernel, and none made since 2011 picks it.
    environment = os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
    for model, scores in zip(models, json.loads(printed), strict=True):
        assert dvf.predict(*model).frame()["score"].to_list() == pytest.approx(scores, abs=1e-6)
