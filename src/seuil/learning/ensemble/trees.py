"""Decision trees: grown and run by LightGBM, but stored in a plain form that is checked on reading.

LightGBM's own text format never comes from a file. Its parser trusts what it reads, and a later
LightGBM need not read it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from seuil.core.errors import InputError
from seuil.core.threads import workers
from seuil.core.types import Array, Floats

try:
    import lightgbm as lightgbm
except OSError as error:
    raise InputError(
        "LightGBM cannot start without the OpenMP library. Install it with `brew install libomp` "
        f"on macOS, or `apt install libgomp1` on Debian and Ubuntu. ({error})"
    ) from error

# The bits of LightGBM's decision type.
_CATEGORICAL, _MISSING_GOES_LEFT, _NAN_IS_MISSING = 1, 2, 8
_MOST_CODES = 4096


class Trees:
    """Trees whose leaves add up."""

    def __init__(self, boosters: Sequence[lightgbm.Booster]) -> None:
        self._boosters = list(boosters)

    def __len__(self) -> int:
        return sum(booster.num_trees() for booster in self._boosters)

    def predict(self, matrix: Array, threads: int | None = None) -> Floats:
        """The sum of the leaves that each row reaches."""
        total = np.zeros(len(matrix))
        for booster in self._boosters if len(matrix) else ():
            total += booster.predict(matrix, raw_score=True, num_threads=threads or workers())
        return total

    def to_json(self) -> list[dict[str, list[Any]]]:
        """One plain object a tree."""
        return [_plain(tree) for booster in self._boosters for tree in _fields(booster)]

    @classmethod
    def from_json(cls, trees: Any, width: int) -> Trees:
        """Trees over `width` features. Any fault in them raises `ValueError` or `TypeError`."""
        header = [
            "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0",
            f"max_feature_idx={width - 1}\nobjective=regression",
            "feature_names=" + " ".join(f"f{feature}" for feature in range(width)),
            "feature_infos=" + " ".join(["none"] * width) + "\n",
        ]
        body = [f"Tree={number}\n{_text(tree, width)}\n\n" for number, tree in enumerate(trees)]
        if not body:
            raise ValueError("a model has no trees")
        return cls([lightgbm.Booster(model_str="\n".join([*header, *body, "end of trees\n"]))])


def _fields(booster: lightgbm.Booster) -> Iterator[dict[str, list[str]]]:
    for block in booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]:
        lines = (line.partition("=") for line in block.splitlines())
        yield {name: values.split() for name, _, values in lines}


def _plain(fields: dict[str, list[str]]) -> dict[str, list[Any]]:
    kinds = [int(kind) for kind in fields["decision_type"]]
    splits: list[Any] = np.array(fields["threshold"], dtype=float).clip(-1e300, 1e300).tolist()
    missing_left = []
    for node, kind in enumerate(kinds):
        if kind & _CATEGORICAL:
            start, end = map(int, fields["cat_boundaries"][int(splits[node]) :][:2])
            words = np.array(fields["cat_threshold"][start:end], dtype="<u4")
            splits[node] = (
                np.unpackbits(words.view(np.uint8), bitorder="little").nonzero()[0].tolist()
            )
            missing_left.append(False)
        else:  # where training met no missing value, LightGBM reads one as zero
            learned = kind & _NAN_IS_MISSING
            missing_left.append(bool(kind & _MISSING_GOES_LEFT) if learned else splits[node] >= 0)
    return {
        "feature": [int(feature) for feature in fields["split_feature"]],
        "split": splits,
        "missing_left": missing_left,
        "left": [int(child) for child in fields["left_child"]],
        "right": [int(child) for child in fields["right_child"]],
        "leaf": [float(value) for value in fields["leaf_value"]],
    }


def _text(tree: Any, width: int) -> str:
    """A tree as LightGBM spells it, once it is sure to lead each row to a leaf."""
    leaves = [float(value) for value in tree["leaf"]]
    features, left, right = ([int(v) for v in tree[name]] for name in ("feature", "left", "right"))
    nodes = list(zip(features, tree["split"], tree["missing_left"], left, right, strict=True))
    if len(nodes) != len(leaves) - 1 or not np.isfinite(leaves).all():
        raise ValueError("a tree's leaves do not fit its nodes")
    kinds, thresholds, boundaries = [], [], [0]
    words: list[int] = []
    for node, (feature, split, missing_left, *children) in enumerate(nodes):
        if not 0 <= feature < width:
            raise ValueError("a tree reads a column that the model lacks")
        for child in children:
            if not (node < child < len(nodes) or -len(leaves) <= child < 0):
                raise ValueError("a tree's branch leads nowhere")
        if isinstance(split, list):
            if not all(0 <= code < _MOST_CODES for code in split):
                raise ValueError("a tree names a category that the model lacks")
            bits = sum(1 << code for code in set(split))
            kinds.append(_CATEGORICAL | _NAN_IS_MISSING)
            thresholds.append(float(len(boundaries) - 1))
            words += [bits >> shift & 0xFFFFFFFF for shift in range(0, bits.bit_length() + 1, 32)]
            boundaries.append(len(words))
        else:
            kinds.append(_NAN_IS_MISSING | (_MISSING_GOES_LEFT if missing_left else 0))
            thresholds.append(float(split))
    if not np.isfinite(thresholds).all():
        raise ValueError("a tree's split is not a number")
    lines: dict[str, Sequence[float]] = {
        "num_leaves": [len(leaves)],
        "num_cat": [len(boundaries) - 1],
        "split_feature": features,
        "threshold": thresholds,
        "decision_type": kinds,
        "left_child": left,
        "right_child": right,
        "leaf_value": leaves,
        **({"cat_boundaries": boundaries, "cat_threshold": words} if words else {}),
    }
    return "\n".join(f"{name}={' '.join(map(str, values))}" for name, values in lines.items())
