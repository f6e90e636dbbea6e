from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import seuil
from seuil.core.arrays import factorize

Y, S = [0, 1, 1, 0, 1], [0.1, 0.8, 0.3, 0.4, 0.9]
AUC = 5 / 6
WORDS = ["yes" if label else "no" for label in Y]
CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "numpy": np.array,
    "column vector": lambda values: np.array(values)[:, np.newaxis],
    "pandas": pd.Series,
    "nullable": lambda values: pd.Series(values).convert_dtypes(),
    "pandas on arrow": lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda values: pd.Series(values, dtype="category"),
    "pandas frame": lambda values: pd.DataFrame({"x": values}),
    "polars": pl.Series,
    "polars frame": lambda values: pl.DataFrame({"x": values}),
    "arrow": pa.array,
    "chunked": lambda values: pa.chunked_array([pa.array(values)[:2], pa.array(values)[2:]]),
    "dictionary": lambda values: pa.array(values).dictionary_encode(),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("labels", [Y, [bool(y) for y in Y], [2.0 * y - 1 for y in Y], WORDS])
def test_every_container_gives_the_same_answer(container, labels):
    make = CONTAINERS[container]
    ev = seuil.evaluate(
        make(labels), make(S), sample_weight=make([2] * 5), groups=make(list("aabbc"))
    )
    assert ev.roc_auc == AUC


@pytest.mark.parametrize("container", [name for name in CONTAINERS if name != "column vector"])
@pytest.mark.parametrize("column", ["labels", "words", "scores"])
def test_a_missing_value_is_counted_and_located(container, column):
    values = list({"labels": Y, "words": WORDS, "scores": S}[column])
    values[2] = values[4] = None
    holed = CONTAINERS[container](values)
    with pytest.raises(seuil.InputError, match="2 missing values, the first at row 2"):
        seuil.evaluate(*((Y, holed) if column == "scores" else (holed, S)))


@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [
        (["Non", " oui", "OUI ", "non", "Oui"], None),
        (["FAUX", "VRAI", "vrai", "faux", "VRAI"], None),
        (["0", "1.0", "1", "0.0", "1"], None),
        (pl.Series(WORDS, dtype=pl.Categorical), None),
        (["b", "a", "a", "b", "a"], "a"),
        (["b", "a", "a", "b", "a"], "A"),
        ([7, 3, 3, 7, 3], 3),
        ([1, 0, 0, 1, 0], 0),
        ([True, False, False, True, False], "false"),
    ],
)
def test_the_positive_class_is_found(labels, pos_label):
    assert seuil.evaluate(labels, S, pos_label).roc_auc == AUC


def test_one_class_alone_may_be_the_negative_one():
    assert seuil.evaluate(["legit"] * 5, S, pos_label="fraud").positives == 0
    assert seuil.evaluate(["fraud"] * 5, S, pos_label="fraud").positives == 5


def test_two_columns_of_probabilities_follow_the_positive_class():
    table, labels = np.column_stack([S, 1 - np.array(S)]), ["fraud" if y else "legit" for y in Y]
    assert seuil.evaluate(labels, table, "fraud").roc_auc == AUC
    assert seuil.evaluate(Y, table[:, ::-1]).roc_auc == AUC
    assert seuil.evaluate(WORDS, pd.DataFrame(table, columns=["yes", "no"])).roc_auc == AUC


def test_any_real_numbers_are_scores():
    assert seuil.evaluate(Y, [Decimal(str(score)) for score in S]).roc_auc == AUC
    assert seuil.evaluate(Y, np.array(S, dtype=np.float16)).roc_auc == AUC
    assert seuil.evaluate(Y, [2**62 + int(10 * score) for score in S]).roc_auc == AUC
    assert seuil.evaluate(Y, np.array(Y, dtype=bool)).roc_auc == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y_score": S[:4]}, "y_true has 5 rows and y_score has 4"),
        ({"y_true": [], "y_score": []}, "no rows"),
        ({"sample_weight": [1, 2]}, "sample_weight has 2"),
        ({"y_true": pd.Series(Y), "y_score": pd.Series(S)[::-1]}, "indexes of y_true and y_score"),
        ({"y_true": [0, -1, 0, -1, 0]}, "0 and -1, so the positive class is unclear"),
        ({"y_true": [0, 1, -1, 1, 0]}, "3 values"),
        ({"y_true": ["yes", "true", "yes", "true", "yes"]}, "unclear"),
        ({"y_true": S, "y_score": Y}, "5 values"),
        (
            {"y_true": ["a", "b", float("nan"), "a", "b"], "pos_label": "a"},
            "missing value, at row 2",
        ),
        ({"y_score": ["0.1", "high", "0.3", "0.4", "0.9"]}, "non-numeric"),
        ({"y_score": np.ma.array(S, mask=[0, 1, 0, 0, 0])}, "missing value, at row 1"),
        ({"y_score": np.ones((5, 3))}, r"shape \(5, 3\)"),
        ({"y_score": np.ones((5, 2))}, "do not add up to 1"),
        ({"y_score": 0.5}, "a list or a column"),
        ({"y_score": (score for score in S)}, "a list or a column"),
        ({"y_score": np.array(S) * 1j}, "real numbers"),
        ({"counts": [1, 1.5, 1, 1, 1]}, "fractional value, at row 1"),
        ({"sample_weight": [1, 1, np.inf, 1, 1]}, "infinite value, at row 2"),
        ({"sample_weight": [1e200] * 5}, "Divide them all"),
        ({"sample_weight": [1, 0, 0, 0, 0], "counts": [0, 1, 1, 1, 1]}, "zero"),
        ({"groups": ["a", None, "b", "b", "c"]}, "groups has 1 missing value"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(seuil.InputError, match=message):
        seuil.evaluate(**{"y_true": Y, "y_score": S} | arguments)


@pytest.mark.parametrize("threshold", [None, float("nan"), "0.5", [0.1, None]])
def test_a_threshold_must_be_a_number(threshold):
    with pytest.raises(seuil.InputError, match="threshold must be a number"):
        seuil.evaluate(Y, S).at(threshold)


@pytest.mark.parametrize("make", [np.array, pd.Series, pl.Series, pa.array, list])
@pytest.mark.parametrize(
    "values", [[7, 5, 7, 6, 5, 9], [10**12, -3, 0, -3], list("cacb"), [2.5], [1, 2, 1]]
)
def test_distinct_values_are_numbered_as_they_appear(make, values):
    codes, distinct = factorize(make(values), "x")
    assert distinct == list(dict.fromkeys(values))
    assert [distinct[code] for code in codes] == values


def test_128_bit_integers_are_read():
    wide = [
        pl.Series(values, dtype=pl.Int128) for values in ([0, 1, 1], [2**62 + 1, 2**62, 2**62 + 2])
    ]
    assert seuil.evaluate(*wide).roc_auc == 0.5


@pytest.mark.parametrize("column", [pl.Series, pd.Series])
def test_labels_that_are_lists_are_refused(column):
    with pytest.raises(seuil.InputError, match="one value a row"):
        seuil.evaluate(column([[0, 1], [1, 0]]), [0.1, 0.2])


@pytest.mark.parametrize("odd", [2, -1, np.nan])
def test_an_odd_label_far_down_a_long_column_is_seen(odd):
    labels = np.append(np.arange(300_000) % 2, odd)
    with pytest.raises(seuil.InputError, match=r"3 values|missing"):
        seuil.evaluate(labels, np.arange(len(labels)))


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (("No", "Yes"), (".pred_Yes", ".pred_No")),
        ((0, 1), ("proba_1", "proba_0")),
        ((-1, 1), ("p_1", "p_-1")),
        ((False, True), ("P(yes)", "P(no)")),
        (("not fraud", "fraud"), ("probFraud", "probNotFraud")),
        (("Class2", "Class1"), (".pred_Class1", ".pred_Class2")),
    ],
)
def test_probability_columns_go_by_the_classes_in_their_names(labels, names):
    columns = dict(zip(names, ([0.2, 0.9], [0.8, 0.1]), strict=True))
    for table in pl.DataFrame(columns), pl.DataFrame(columns)[:, ::-1]:
        assert seuil.evaluate(list(labels), table, pos_label=labels[1]).roc_auc == 1


def test_numbered_columns_do_not_name_classes():
    assert seuil.evaluate([0, 1], pl.DataFrame({"V1": [0.8, 0.1], "V2": [0.2, 0.9]})).roc_auc == 1


def test_an_error_spells_control_characters_out():
    with pytest.raises(seuil.InputError, match=r"\\x1b\[31mA") as caught:
        seuil.evaluate(["\x1b[31mA", "B\u202e"], [1, 2])
    assert str(caught.value).isprintable()


class Tensor:
    """Refuses NumPy as a PyTorch tensor does, until it is detached and in a type that NumPy has."""

    def __init__(self, values, dtype="torch.bfloat16", gradient=True):
        self.values, self.dtype, self.gradient = values, dtype, gradient

    def __len__(self):
        return len(self.values)

    def detach(self):
        return Tensor(self.values, self.dtype, gradient=False)

    def cpu(self):
        return self

    def float(self):
        return Tensor(self.values, "torch.float32", self.gradient)

    def __array__(self, dtype=None, copy=None):
        if self.gradient or "bfloat" in self.dtype:
            raise RuntimeError("Can't call numpy() on this tensor")
        return np.float32(self.values)


def test_tensors_and_bfloat16_are_read():
    import ml_dtypes

    scores = [0.125, 0.75, 0.5, 0.25]
    for given in Tensor(scores), np.array(scores, ml_dtypes.bfloat16):
        assert seuil.evaluate(Tensor([0, 1, 0, 1], "torch.float32"), given).roc_auc == 0.75


def test_a_buffer_that_holds_the_same_scores_in_another_order_is_refused():
    y, decisions = np.array([1, 1, 0, 0] * 25), np.array([1.0, 0, 0, 0] * 25)
    ev = seuil.evaluate(y, decisions)
    decisions[:] = [0, 1, 0, 0] * 25  # another model's, with the same confusion matrix
    with pytest.raises(seuil.InputError, match="have changed"):
        ev.by(list("abab") * 25, 1)


@pytest.mark.parametrize(
    ("negative", "positive", "names"),
    [
        ("<=50K", ">50K", ["<=50K", ">50K"]),
        ("<50", "<=50", ["p_<50", "p_<=50"]),
        ("A-", "A+", [".pred_A-", ".pred_A+"]),
        ("-", "+", ["-", "+"]),
        ("not-fraud", "fraud", ["p_not_fraud", "p_fraud"]),
    ],
)
def test_probability_columns_go_by_name_in_either_order(negative, positive, names):
    table = pd.DataFrame(dict(zip(names, ([0.75, 0.25], [0.25, 0.75]), strict=True)))
    for columns in (names, names[::-1]):
        assert seuil.evaluate([negative, positive], table[columns], pos_label=positive).roc_auc == 1


def test_probability_columns_that_lost_their_symbols_are_not_taken_by_position():
    table = pd.DataFrame({"X.50K": [0.25, 0.75], "X..50K": [0.75, 0.25]})
    with pytest.raises(seuil.InputError, match="Pass that column alone"):
        seuil.evaluate(["<=50K", ">50K"], table, pos_label=">50K")


@pytest.mark.parametrize("column", [pd.Series, pl.Series])
def test_a_column_of_lists_holds_the_probabilities_of_both_classes(column):
    pairs = column([[0.75, 0.25], [0.25, 0.75]])
    assert seuil.evaluate([0, 1], pairs).roc_auc == 1
    assert seuil.evaluate([1, 0], pairs, pos_label=0).roc_auc == 0


def test_two_logits_get_the_advice_to_subtract_them():
    with pytest.raises(seuil.InputError, match=r"logits.*difference"):
        seuil.evaluate([0, 1], [[3.0, 2.0], [-2.0, 1.0]])
