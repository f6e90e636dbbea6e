import datetime as dt
import json
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import seuil
from benchmarks.diagnosis import NULLS, SPOTS, false_discovery, finds_spot, outcomes
from seuil.inference.contingency import fisher
from seuil.presentation.text.errors import label
from seuil.presentation.text.sentences import describe
from seuil.presentation.text.words import Words
from tests.phrases import says

ROWS = 12_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def explain(rng, weak, features, **options):
    return seuil.explain_errors(*outcomes(rng, np.where(weak, 0.2, 0.85)), features, 0.5, **options)


def meets(condition, column):
    """A condition, read as its documentation says."""
    if condition.values or condition.missing:
        return np.isin(column, condition.values) | (condition.missing & np.isnan(column))
    low = -math.inf if condition.low is None else condition.low
    return (column >= low) & (condition.high is None or column < condition.high)


@pytest.mark.slow
@pytest.mark.parametrize("kind", SPOTS)
def test_a_planted_blind_spot_comes_first(kind):
    assert sum(finds_spot(kind, seed)[0] for seed in range(1000, 1006)) >= 5


@pytest.mark.slow
@pytest.mark.parametrize("kind", NULLS)
def test_nothing_is_found_where_nothing_was_planted(kind):
    assert sum(false_discovery(kind, seed) for seed in range(1000, 1008)) <= 1


@given(st.lists(st.integers(0, 60), min_size=4, max_size=4))
def test_the_evidence_is_never_more_than_fishers(cells):
    table = np.reshape(cells, (2, 2))
    exact = stats.fisher_exact(table, alternative="greater").pvalue
    bound = math.exp(-fisher(table.astype(float)))
    assert exact * (1 - 1e-9) <= bound <= (1.2 * exact if exact < 1e-3 else 1)


def test_a_slice_quotes_the_figures_of_its_rows(rng):
    size, weight = rng.uniform(10, 200, ROWS), rng.uniform(1, 3, ROWS)
    y, score = outcomes(rng, np.where((size >= 60) & (size < 80), 0.2, 0.85))
    (found,) = seuil.explain_errors(y, score, {"size": size}, 0.5, sample_weight=weight).findings
    inside, missed = meets(found.conditions[0], size), score < 0.5
    rate, rest = (np.average(missed[y & m], weights=weight[y & m]) for m in (inside, ~inside))
    assert (found.feature, found.error, found.overlooked) == ("size", "fn", True)
    assert (found.rate.estimate, found.elsewhere.estimate) == pytest.approx((rate, rest))
    assert (found.rows, found.rate.rows) == (inside.sum(), (inside & y).sum())
    excess = (rate - rest) * weight[y & inside].sum() / weight[y & missed].sum()
    assert found.excess_share == pytest.approx(excess)
    assert (found.conditions[0].low, found.conditions[0].high) == pytest.approx((60, 80), abs=3)
    assert says(
        found.message,
        "findings.slice-against-fn-by-weight",
        weight="sample_weight",
        rate__estimate=rate,
        rate__hits=(inside & y & missed).sum(),
        rate__rows=(inside & y).sum(),
        elsewhere__estimate=rest,
    )


VALUES = st.floats() | st.integers(-3, 3).map(float) | st.just(0.0)


@given(st.lists(st.tuples(st.booleans(), st.booleans(), VALUES, st.integers(1, 30)), min_size=1))
def test_each_level_holds_the_rows_that_it_names(rows):
    y, flagged, column, counts = map(np.array, zip(*rows, strict=True))
    analysis = seuil.explain_errors(y, flagged + 0.25, {"x": column}, 1, counts=counts)
    for level in (level for profile in analysis.profiles for level in profile.levels):
        inside = meets(level.condition, column)
        assert level.rows == counts[inside].sum() >= 5
        if positives := counts[inside & y].sum():
            misses = counts[inside & y & ~flagged].sum()
            bounds = stats.binomtest(misses, positives).proportion_ci()
            rate = level.miss_rate
            assert (rate.estimate, rate.low, rate.high) == pytest.approx(
                (misses / positives, *bounds)
            )
        assert label(level.condition, Words("fr"))
    assert repr(analysis)


def test_counts_are_repeated_rows_and_zero_is_an_absent_one(rng):
    frame = pl.DataFrame({"x": rng.normal(size=4000), "c": rng.choice(list("abcdef"), 4000)})
    counts = rng.integers(0, 3, 4000)
    y, score = outcomes(rng, np.where(frame["x"] > 1, 0.1, 0.85))
    counted = seuil.explain_errors(y, score, frame, 0.5, counts=counts)
    index = rng.permutation(np.arange(4000).repeat(counts))
    repeated = seuil.explain_errors(y[index], score[index], frame[index], 0.5)
    assert counted.findings
    assert counted.findings == repeated.findings
    assert counted.frame().equals(repeated.frame())


def test_scaling_the_weights_changes_nothing(rng):
    x, weight = rng.normal(size=ROWS), rng.uniform(1, 2, ROWS)
    y, score = outcomes(rng, np.where(x > 1, 0.2, 0.85))
    small, large = (
        seuil.explain_errors(y, score, {"x": x}, 0.5, sample_weight=weight * scale).findings[0]
        for scale in (1e-60, 1e60)
    )
    assert small.message == large.message
    assert small.rate.low == pytest.approx(large.rate.low)


def test_one_bad_group_is_no_discovery(rng):
    shop = rng.integers(0, 30, ROWS)
    features = {"floor area": rng.uniform(50, 500, 30)[shop], "shop": shop.astype(str)}
    assert explain(rng, shop == 3, features).findings
    assert not explain(rng, shop == 3, features, groups=shop).findings


@pytest.mark.parametrize("count", [25, 300, ROWS])
def test_a_blind_spot_across_groups_is_still_found(rng, count):
    x = rng.normal(size=ROWS)
    assert explain(rng, x > 1.3, {"x": x}, groups=rng.integers(0, count, ROWS)).findings


def test_slices_that_say_the_same_are_merged(rng):
    area = rng.lognormal(4, 0.5, 300_000)
    features = {"area": area, "square feet": area * 10.76, "rooms": (area / 20).astype(int)}
    y, score = outcomes(rng, special.expit((area - 27.3) / 3) * 0.8)
    assert len(seuil.explain_errors(y, score, features, 0.5).findings) == 1


def test_distinct_slices_are_ranked_by_the_errors_they_account_for(rng):
    a, b, c = rng.random((3, 60_000))
    recall = np.where(a < 0.03, 0, np.where(b > 0.7, 0.6, 0.85))
    y, score = outcomes(rng, recall, np.where(c < 0.05, 0.12, 0.05))
    found = seuil.explain_errors(y, score, {"a": a, "b": b, "c": c}, 0.5).findings
    assert [(weak.features, weak.error) for weak in found] == [
        (("b",), "fn"),
        (("a",), "fn"),
        (("c",), "fp"),
    ]


def test_what_surrounds_a_spot_with_no_false_alarms_is_not_weak(rng):
    a, b = rng.random((2, 100_000))
    spot = (a < 0.2) & (b < 0.5)
    y, score = outcomes(rng, np.where(spot, 0, 0.6), np.where(spot, 0, 0.05))
    found = seuil.explain_errors(y, score, {"a": a, "b": b}, 0.5).findings
    assert [weak.error for weak in found] == ["fn"]


def test_a_real_but_tiny_difference_is_not_reported(rng):
    new = rng.random(400_000) < 0.5
    y, score = outcomes(rng, np.where(new, 0.77, 0.8), np.where(new, 0.06, 0.05))
    assert not seuil.explain_errors(y, score, {"new": new}, 0.5).findings


def test_hard_rows_of_a_perfect_model_are_not_overlooked(rng):
    x = rng.normal(size=(ROWS, 3))
    score = special.expit(x @ [2, 1, 0.5] - 3)
    found = seuil.explain_errors(rng.random(ROWS) < score, score, x, 0.3).findings
    assert found
    assert not any(weak.overlooked for weak in found)


def test_numbers_may_be_the_codes_of_categories(rng):
    department = rng.integers(1, 96, 40_000)
    (found,) = explain(rng, np.isin(department, [7, 44, 81]), {"dep": department}).findings
    assert found.message.startswith("Where dep is 7, 44 or 81,")


@pytest.mark.parametrize("value", [0, math.inf, -math.inf])
def test_a_common_value_stands_alone(rng, value):
    weak = rng.random(ROWS) < 0.05
    column = np.where(weak, value, rng.normal(size=ROWS))
    assert explain(rng, weak, {"x": column}).findings[0].rows == pytest.approx(weak.sum(), rel=0.3)


def test_a_pair_is_found_among_many_features_and_categories(rng):
    features = {f"x{n}": rng.normal(size=ROWS) for n in range(40)}
    features["town"] = rng.zipf(1.3, ROWS).clip(max=400).astype(str)
    (found,) = explain(rng, (features["town"] == "1") & (features["x33"] > 0.5), features).findings
    assert set(found.features) == {"town", "x33"}


@pytest.mark.parametrize("library", ["polars", "lazy", "pandas", "nullable", "arrow", "lists"])
def test_every_kind_of_table_gives_the_same(rng, library):
    day = np.datetime64("2023-01-01") + rng.integers(0, 365, 3000).astype("m8[D]")
    frame = pl.DataFrame(
        {
            "day": day,
            "n": rng.integers(0, 5, 3000),
            "text": rng.choice(["a", "b"], 3000),
            "flag": rng.random(3000) < 0.5,
        }
    ).with_columns(pl.when(pl.int_range(pl.len()) % 9 > 0).then(pl.all()))
    y, score = outcomes(rng, np.where(day >= np.datetime64("2023-10-01"), 0.05, 0.9))
    table = {
        "polars": lambda: frame.with_columns(pl.col("text").cast(pl.Categorical)),
        "lazy": frame.lazy,
        "pandas": frame.to_pandas,
        "nullable": lambda: frame.to_pandas().convert_dtypes(),
        "arrow": frame.to_arrow,
        "lists": lambda: frame.to_dict(as_series=False),
    }[library]()
    analysis, expected = (seuil.explain_errors(y, score, t, 0.5) for t in (table, frame))
    assert analysis.frame().equals(expected.frame())
    assert {p.kind for p in analysis.profiles} == {"date", "integer", "category", "boolean"}
    assert analysis.findings[0].conditions[0].low == dt.date(2023, 10, 1)
    assert "day est le 01/10/2023 ou après" in describe(analysis, "fr")


def test_unusual_columns_are_read(rng):
    hours = pd.to_datetime(rng.integers(0, 48, 500), unit="h")
    frame = pd.DataFrame(
        {
            "zoned": hours.tz_localize("Europe/Paris"),
            "month": (hours + (hours - hours.min()) * 100).to_period("M"),
            "wait": hours - hours.min(),
            "price": [Decimal(n) / 4 for n in rng.integers(0, 9, 500).tolist()],
            "code": pd.Categorical(rng.integers(0, 4, 500)),
            "mixed": [1, "a", None, 2.5] * 125,
        }
    )
    kinds = {p.feature: p.kind for p in explain(rng, np.zeros(500), frame).profiles}
    assert [kinds[name] for name in frame] == [
        *("date", "date", "integer", "number", "category", "category")
    ]


@pytest.mark.parametrize("convert", [dict, pd.DataFrame, pl.DataFrame])
def test_what_cannot_explain_is_left_out_and_listed(rng, convert):
    y, score = outcomes(rng, np.full(3000, 0.8))
    columns = {
        "row": rng.permutation(15_000)[:3000],
        "customer_id": rng.integers(0, 10**12, 3000),
        "reference": [f"A{n}" for n in range(3000)],
        "comment": [f"called on day {n}" for n in range(3000)],
        "country": ["FR"] * 3000,
        "empty": np.full(3000, np.nan),
        "tags": pd.Series([[n] * (n % 3) for n in range(3000)]),
        "p": score,
        "target": np.where(y, "yes", "no"),
        "price": rng.integers(10**4, 10**6, 3000),
    }
    analysis = seuil.explain_errors(y, score, convert(columns), 0.5)
    assert list(analysis.left_out.values()) == [
        *["identifier"] * 3,
        *("free-text", "constant", "constant", "unsupported", "score", "label"),
    ]
    assert f"comment ({Words()('findings.free-text')})" in analysis.message


def test_no_rare_category_is_named(rng):
    name = np.array(["Dupont"] * 4 + ["a", "b"] * 998)
    score = np.where(name == "Dupont", 0.1, 0.9)
    analysis = seuil.explain_errors(np.ones(2000), score, {"name": name}, 0.5)
    assert "Dupont" not in repr(analysis) + analysis.frame().write_csv()
    assert math.isnan(analysis.false_alarm_rate.estimate)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"x": [1, 2]}, "has 2"),
        (None, "must be a table"),
        ("age", "must be a table"),
        (pd.DataFrame({"x": [1, 2, 3]}, index=[2, 1, 0]), "indexes"),
        (pd.DataFrame([[1, 2]] * 3, columns=["x", "x"]), "several columns"),
    ],
)
def test_bad_features_are_refused(features, message):
    with pytest.raises(seuil.InputError, match=message):
        seuil.explain_errors(pd.Series([0, 1, 0]), [0.1, 0.2, 0.3], features, 0.5)


def test_no_features_give_an_empty_analysis():
    analysis = seuil.explain_errors([0, 1], [0.1, 0.2], {}, 0.5)
    assert analysis.frame().is_empty()
    assert analysis.miss_rate.estimate == 1


def test_columns_made_from_the_score_are_left_out_but_a_default_score_is_a_blind_spot(rng):
    y, new = rng.random(ROWS) < 0.2, rng.random(ROWS) < 0.1
    score = special.expit(rng.normal(3 * y - 2))
    made = {
        "logit": special.logit(score),
        "other class": 1 - score,
        "predicted": score >= 0.98,
        "band": np.array(["low", "medium", "high"])[np.digitize(score, [0.3, 0.6])],
    }
    assert seuil.explain_errors(y, score, made, 0.5).left_out == dict.fromkeys(made, "score")
    errors = seuil.explain_errors(y, np.where(new, 0, score), {"new": new}, 0.5)
    assert errors.findings[0].feature == "new"


def test_a_blind_spot_is_found_even_when_most_positives_are_missed(rng):
    channel = rng.choice(["web", "phone"], 4 * ROWS, p=[0.95, 0.05])
    y, score = outcomes(rng, np.where(channel == "phone", 0, 0.2))
    first = seuil.explain_errors(y, score, {"channel": channel}, 0.5).findings[0]
    assert (first.error, first.conditions[0].values) == ("fn", ("phone",))


def shown_anywhere(analysis):
    charts = [
        analysis.plot(profile.feature).to_dict(validate=False) for profile in analysis.profiles
    ]
    return json.dumps([repr(analysis), analysis.to_dict(), analysis.frame().write_csv(), charts])


@pytest.mark.parametrize(
    "spell",
    [
        lambda n: f"u{n}@example.org",
        lambda n: f"Marie Quarvel{'aeiou'[n % 5]}",
        (4970100001237.0).__add__,
    ],
    ids=["e-mails", "names", "numbers"],
)
def test_people_are_named_only_on_request(rng, spell):
    who = rng.integers(0, 5, 3000)
    features, name = {"c": [spell(n) for n in who.tolist()]}, str(spell(2)).removesuffix(".0")
    analysis = explain(rng, who == 2, features)
    assert analysis.left_out == {"c": "personal"}
    assert name not in shown_anywhere(analysis)
    assert name in shown_anywhere(explain(rng, who == 2, features, show=["c"]))


def test_one_of_many_values_is_found_but_not_named(rng):
    towns = np.array([f"Qu{a}rv{b}l{c}" for a in "aeiou" for b in "aeiou" for c in "aeo"])
    town = rng.choice(towns, ROWS)
    analysis = explain(rng, np.isin(town, towns[:4]), {"town": town})
    assert "town is among 4 withheld values" in analysis.message
    assert "Quarv" not in shown_anywhere(analysis)
    assert "Quarvala" in explain(rng, np.isin(town, towns[:4]), {"town": town}, show="town").message


def test_with_groups_nothing_is_said_of_fewer_than_five(rng):
    customer = rng.integers(0, 60, ROWS)
    features = {"job": np.where(customer < 4, "judge", "clerk"), "age": 20 + customer // 2}
    analysis = explain(rng, customer < 4, features, groups=customer)
    assert "judge" not in shown_anywhere(analysis)
    for level in next(p for p in analysis.profiles if p.feature == "age").levels:
        assert len(set(customer[meets(level.condition, features["age"])])) >= 5


@pytest.mark.parametrize("spell", [special.expit, lambda margin: 100 * margin])
def test_another_models_score_is_no_weak_slice(rng, spell):
    signal, x = rng.normal(size=(2, ROWS))
    y = rng.random(ROWS) < special.expit(2 * signal + x - 4)
    own, other = (2 * signal + x - 4 + rng.normal(0, 0.6, ROWS) for _ in range(2))
    analysis = seuil.explain_errors(y, own, {"b": spell(other), "x": x}, -1)
    assert analysis.left_out == {"b": "other-score"}
    assert {name for weak in analysis.findings for name in weak.features} == {"x"}


def test_a_category_of_counted_rows_is_no_identifier():
    shop, y = [f"shop {n}" for n in range(30)], np.ones(30)
    analysis = seuil.explain_errors(y, np.arange(30) > 0, {"shop": shop}, 1, counts=[50] * 30)
    assert analysis.findings[0].conditions[0].values == ("shop 0",)


def test_an_analysis_is_plain_data(rng):
    x = rng.normal(size=3000)
    y, score = outcomes(rng, np.where(x > 1, 0.1, 0.9))
    first, second, other = (seuil.explain_errors(y, score, {"x": x}, t) for t in (0.5, 0.5, 0.6))
    assert first == second != other
    (weak,) = json.loads(json.dumps(first.to_dict(), allow_nan=False))["findings"]
    assert weak["rate"]["hits"] == (y & (score < 0.5) & (x >= weak["conditions"][0]["low"])).sum()


def test_the_cell_that_hides_a_column_of_numbers_is_named():
    cells = [f"{n * 1.37:.2f}" for n in range(499)] + ["4000+"]
    with pytest.warns(seuil.SeuilWarning, match=r"4000\+"):
        seuil.explain_errors([0, 1] * 250, range(500), {"income": cells}, 250)
