import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import seuil
from seuil.learning.encoding import Encoding

PLAN = 'plan, [type]: "x"'
RNG = np.random.default_rng(0)
A, B = RNG.lognormal(size=(2, 400))


def test_columns_go_by_name_in_any_library_order_and_type(fitted, customers):
    X, _ = customers(50, seed=1)
    frame = X.to_pandas()
    variants = [
        X[:, ::-1].drop("constant", "empty").with_columns(extra=1),
        frame,
        frame.convert_dtypes(),
        frame.astype({PLAN: pd.CategoricalDtype(["pro", "other", "free", "01"])}),
        frame.astype({"since": str, "^vip$": str}).rename(columns={"since": " SINCE"}),
        frame.astype(object),
        X.to_arrow(),
    ]
    for variant in variants:
        assert np.array_equal(fitted.score_samples(variant), fitted.score_samples(X))


def test_a_new_category_counts_as_missing(fitted, customers):
    X, _ = customers(50)
    new, missing = (X.with_columns(pl.lit(v, pl.String).alias(PLAN)) for v in ("gold", None))
    assert np.array_equal(fitted.estimator_.scores(new), fitted.estimator_.scores(missing))
    assert not np.array_equal(fitted.estimator_.scores(new), fitted.estimator_.scores(X))


def test_a_missing_or_unreadable_column_is_named(fitted, customers):
    X, _ = customers(5)
    with pytest.raises(seuil.InputError, match=r'no column "since".*Did you mean "sinse"'):
        fitted.predict(X.rename({"since": "sinse"}))
    with pytest.raises(seuil.InputError, match=r'column "a b": "tall" is not a number'):
        fitted.predict(X.with_columns(pl.lit("tall").alias("a b")))


def test_codes_match_as_numbers_and_as_text():
    encoding = Encoding.learn(pd.DataFrame({"code": pd.Categorical([44.0, 35] * 5)}))
    for values in ([44, 35], [44.0, 35.0], ["44", " 35"]):
        assert encoding.encode(pd.DataFrame({"code": values})).tolist() == [[0], [1]]


def test_case_counts_only_between_categories_that_training_saw():
    encoding = Encoding.learn(pl.DataFrame({"c": ["ab"] * 7 + ["AB"] * 6 + ["Le  Mans"] * 5}))
    codes = encoding.encode(pl.DataFrame({"c": ["AB", "Ab", "LE MANS", "Lens", None]}))
    assert np.array_equal(codes[:, 0], [1, 0, 2, np.nan, np.nan], equal_nan=True)


def test_huge_close_and_infinite_numbers_stay_apart():
    X = pl.DataFrame({"close": 1e12 + 0.5 + np.arange(4), "wild": [-np.inf, 0, 1e300, 1]})
    close, wild = Encoding.learn(X).encode(X).T
    assert np.diff(close).tolist() == [1, 1, 1]
    assert np.isfinite(wild).all()
    assert wild.argsort().tolist() == [0, 1, 3, 2]


def test_a_table_with_nothing_to_learn_is_refused():
    with pytest.raises(seuil.InputError, match="No column can be learned from"):
        seuil.ThresholdClassifier().fit(np.ones((40, 2)), [0, 1] * 20)


def test_a_column_of_lists_is_left_out(simulate):
    X, y, _ = simulate(200)
    frame = pd.DataFrame({"x": X[:, 0], "tags": [["a"]] * 200})
    for table in (frame, pl.from_pandas(frame), frame.to_numpy()):
        assert len(seuil.ThresholdClassifier(cv=2).fit(table, y).estimator_.encoding.columns) == 1
    with pytest.raises(seuil.InputError, match='"x" holds lists'):
        Encoding.learn(frame).encode(frame.assign(x=frame["tags"]))


def test_one_column_never_stands_in_for_its_namesake():
    X = pl.DataFrame({"n": [1, 2], "N": [3, 4]})
    with pytest.raises(seuil.InputError, match='no column "N"'):
        Encoding.learn(X).encode(X.drop("N"))


@pytest.mark.parametrize(
    "noise",
    [
        A + B - A - B,
        (A + B - A - B) / 3,
        (1e6 * A + 1e6 * B) - 1e6 * A - 1e6 * B,
        A / 3 * 3 / A,
        1e9 * (A + B - A) / B,
        np.float32([0.3, np.nextafter(np.float32(0.3), 1)] * 200),
    ],
)
def test_a_column_that_is_constant_up_to_rounding_is_left_out(noise):
    assert len(np.unique(noise)) > 1
    assert Encoding.learn(pl.DataFrame({"a": A, "noise": noise})).left_out == {"noise": "constant"}


def test_rounding_around_zero_is_zero_beside_real_values_and_gaps():
    noise = A + B - A - B
    X = pl.DataFrame({"gaps": np.where(A > 1, np.nan, noise), "real": np.where(A > 1, A, noise)})
    features = Encoding.learn(X).encode(X)
    assert not features[A <= 1].any()
    assert features[A > 1, 1] == pytest.approx(A[A > 1])


@pytest.mark.parametrize("measure", [A * 1e-9, A * 1e-12, A * 1e-22, 10 ** (-30 * A / A.max())])
def test_tiny_measures_keep_their_order(measure):
    X = pl.DataFrame({"x": measure})
    assert Encoding.learn(X).encode(X)[:, 0] == pytest.approx(measure, rel=1e-6, abs=0)


@pytest.mark.parametrize("goal", ["f1", "recall=0.5"])
def test_an_index_that_restarts_is_not_learnt(goal):
    index = np.r_[np.arange(60), np.arange(940)]
    X = pl.DataFrame({"n": index, "x": np.random.default_rng(1).normal(size=1000)})
    model = seuil.ThresholdClassifier(goal=goal, cv=2).fit(X, np.arange(1000) < 60)
    assert model.estimator_.encoding.left_out == {"n": "identifier"}
    assert model.held_out_.average_precision < 0.2


def test_each_column_is_either_read_or_left_out_with_its_reason():
    X = pl.DataFrame(
        {
            "a": A,
            "ref": [f"R-{n}" for n in range(400)],
            "note": [f"called on day {n}" for n in range(400)],
            "pair": [f"p{n // 4}" for n in range(400)],
            "same": [1] * 400,
            "tags": [["a"]] * 400,
        }
    )
    encoding = Encoding.learn(X)
    assert [column.name for column in encoding.columns] == ["a"]
    assert encoding.left_out == {
        "ref": "identifier",
        "note": "free-text",
        "pair": "rare",
        "same": "constant",
        "tags": "unsupported",
    }


def test_a_category_needs_five_rows_or_five_groups():
    X = pl.DataFrame({"c": ["wide"] * 40 + ["one customer"] * 20 + ["four rows"] * 4})
    groups = np.r_[np.arange(40), np.zeros(20, int), np.arange(4)]
    for given, known in ((None, [True, True, False]), (groups, [True, False, False])):
        codes = Encoding.learn(X, given).encode(X[[0, 40, 60]])[:, 0]
        assert (~np.isnan(codes)).tolist() == known


def test_na_is_a_category_among_text():
    X = pd.DataFrame({"region": ["NA", "NA", "EU", None] * 5})
    assert np.array_equal(Encoding.learn(X).encode(X[1:4])[:, 0], [0, 1, np.nan], equal_nan=True)


def test_text_is_read_at_prediction_as_training_settled_it():
    days = [dt.date(2024, 1, 1) + dt.timedelta(n) for n in range(40)]
    X = pl.DataFrame({"day": [f"{day:%d/%m/%Y}" for day in days], "x": ["1,5", "2,25"] * 20})
    days_since_1970, month, *_, x = Encoding.learn(X).encode(X[31])[0]
    assert (days_since_1970, month, x) == (19754, 2, 2.25)


def test_a_slip_among_numbers_is_named():
    with pytest.raises(seuil.InputError, match=r'column "c": "12 or so" is not a number'):
        Encoding.learn(pd.DataFrame({"c": [*map(str, A), "12 or so"]}))


def test_too_many_columns_are_refused_at_once(monkeypatch):
    monkeypatch.setattr("seuil.learning.encoding.MAX_COLUMNS", 3)
    with pytest.raises(seuil.InputError, match="4 columns, and the default model takes 3 at most"):
        Encoding.learn(np.eye(4))
