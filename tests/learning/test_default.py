import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import seuil
from seuil.learning.encoding import Encoding
from seuil.learning.ensemble.stacking import stack

PLAN = 'plan, [type]: "x"'


def test_a_real_table_with_any_names_is_learned_as_it_is(fitted, customers):
    X, y = customers(2000, seed=5)
    ev = seuil.evaluate(y, fitted.predict_proba(X))
    assert ev.roc_auc > 0.88
    kinds = {column.name: column.kind for column in fitted.estimator_.encoding.columns}
    assert kinds == {
        "a b": "number",
        "a_b": "number",
        PLAN: "category",
        "since": "date",
        "^vip$": "boolean",
    }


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
    assert np.array_equal(fitted.score_samples(new), fitted.score_samples(missing))
    assert not np.array_equal(fitted.score_samples(new), fitted.score_samples(X))


def test_a_row_scores_the_same_alone_and_in_a_batch(fitted, customers):
    X, _ = customers(30, seed=2)
    assert [fitted.score_samples(row)[0] for row in X.iter_slices(1)] == list(
        fitted.score_samples(X)
    )
    assert fitted.predict(X[:0]).shape == (0,)


def test_a_missing_or_unreadable_column_is_named(fitted, customers):
    X, _ = customers(5)
    with pytest.raises(seuil.InputError, match=r'no column "since".*Did you mean "sinse"'):
        fitted.predict(X.rename({"since": "sinse"}))
    with pytest.raises(seuil.InputError, match=r'Column "a b" has 5 unreadable.*"tall"'):
        fitted.predict(X.with_columns(pl.lit("tall").alias("a b")))


def test_codes_match_as_numbers_and_as_text():
    encoding = Encoding.learn(pd.DataFrame({"code": pd.Categorical([44.0, 44, 44, 35, 35, 35])}))
    for values in ([44, 35], [44.0, 35.0], ["44", " 35"]):
        assert encoding.encode(pd.DataFrame({"code": values})).tolist() == [[0], [1]]


def test_case_counts_only_between_categories_that_training_saw():
    encoding = Encoding.learn(pl.DataFrame({"c": ["ab"] * 5 + ["AB"] * 4 + ["Le  Mans"] * 3}))
    codes = encoding.encode(pl.DataFrame({"c": ["AB", "Ab", "LE MANS", "Lens", None]}))
    assert np.array_equal(codes[:, 0], [1, 0, 2, np.nan, np.nan], equal_nan=True)


def test_huge_close_and_infinite_numbers_stay_apart():
    X = pl.DataFrame({"close": 1e12 + np.arange(4), "wild": [-np.inf, 0, 1e300, 1]})
    close, wild = Encoding.learn(X).encode(X).T
    assert np.diff(close).tolist() == [1, 1, 1]
    assert np.isfinite(wild).all()
    assert wild.argsort().tolist() == [0, 1, 3, 2]


def test_a_table_with_nothing_to_learn_is_refused():
    with pytest.raises(seuil.InputError, match="No column can be learned from"):
        seuil.ThresholdClassifier().fit(np.ones((40, 2)), [0, 1] * 20)


@pytest.mark.parametrize(("rows", "width", "levels"), [(1500, 5, 5), (1500, 3, 3)])
def test_an_exact_rule_over_categories_is_found(rows, width, levels):
    codes = np.random.default_rng(0).integers(levels, size=(rows + 500, width))
    X = pd.DataFrame(codes).add_prefix("c").astype(str).astype("category")
    y = codes[:, :3].sum(axis=1) % levels == 0
    ours, peer = (
        seuil.evaluate(y[rows:], model.fit(X[:rows], y[:rows]).predict_proba(X[rows:]))
        for model in (seuil.ThresholdClassifier(cv=3), HistGradientBoostingClassifier(max_iter=60))
    )
    assert ours.average_precision > max(peer.average_precision - 0.05, 0.8)


def test_threads_the_scale_of_weights_and_repeating_change_nothing(simulate, monkeypatch, capfd):
    X, y, _ = simulate(300)
    weights = 1.0 + np.arange(300) % 3
    scores = []
    for threads, scale in (("1", 1), ("2", 1024)):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        model = seuil.ThresholdClassifier(cv=3).fit(X, y, sample_weight=scale * weights)
        scores.append(model.score_samples(X))
    assert np.array_equal(*scores)
    assert capfd.readouterr() == ("", "")


def test_weights_shape_the_probabilities(simulate):
    X, y, _ = simulate(800, strength=0, base=-2)
    model = seuil.ThresholdClassifier(cv=2).fit(X, y, sample_weight=1 + 4 * y)
    assert model.score_samples(simulate(500, 1)[0]).mean() == pytest.approx(
        np.average(y, weights=1 + 4 * y), rel=0.1
    )


def test_the_blend_is_a_logistic_regression_whose_weights_stay_positive(simulate):
    X, y, _ = simulate(3000)
    intercept, weights = stack(X[:, :2], y == 1, None, 1e-9)
    reference = LogisticRegression(C=np.inf, tol=1e-9).fit(X[:, :2], y)
    assert [intercept, *weights] == pytest.approx(
        [*reference.intercept_, *reference.coef_[0]], abs=1e-3
    )
    assert stack(X[:, :2] * [1, -1], y == 1, None, 1)[1][1] == 0


@pytest.mark.parametrize(("name", "least"), [("pc1", 0.3), ("hypothyroid", 0.9)])
def test_real_tables_do_not_collapse(data, name, least):
    X = pd.read_csv(data / "tabular" / f"{name}.csv.gz")
    y, test = X.pop("target"), np.arange(len(X)) % 3 == 0
    model = seuil.ThresholdClassifier().fit(X[~test], y[~test])
    assert seuil.evaluate(y[test], model.predict_proba(X[test])).average_precision > least


AMOUNTS = [f"{value / 8}" for value in range(60)]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([" ", *AMOUNTS[1:]], "number"),
        (["?", *map(float, AMOUNTS[1:])], "number"),
        (["?", *map(str, range(59))], "number"),
        ([f"2024-01-05 10:{minute:02}" for minute in range(60)], "date"),
        (["1", "2", "10"] * 20, "category"),
        ([str(44000 + code) for code in range(25)] * 3, "category"),
        ([f"0{code}" for code in range(25)] * 3, "category"),
        (["2A", *map(str, range(25))] * 3, "category"),
        (pd.Categorical(AMOUNTS * 3), "category"),
        (pd.array(["a", "b"] * 3, pd.ArrowDtype(pa.string())), "category"),
    ],
)
def test_text_is_read_as_what_it_spells(cells, kind):
    assert Encoding.learn(pd.DataFrame({"c": cells})).columns[0].kind == kind


def test_a_slip_among_numbers_is_named():
    with pytest.raises(seuil.InputError, match=r'"c" has 1 unreadable value, at row 60.*"n\.c\."'):
        Encoding.learn(pd.DataFrame({"c": [*AMOUNTS, "n.c."]}))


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
