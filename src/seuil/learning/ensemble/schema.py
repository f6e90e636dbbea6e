"""The default model's columns and members as JSON, and back. docs/model-file.md has the format."""

import math
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from seuil.core.types import Array
from seuil.learning.column_summary import ColumnSummary
from seuil.learning.encoding import Categories, Column, Encoding
from seuil.learning.ensemble.blend import Blend, Boosted, Forest, Member
from seuil.learning.ensemble.network import Inputs, Network
from seuil.learning.ensemble.trees import Trees
from seuil.tables.kinds import Kind
from seuil.tables.options import DateOrder, DecimalMark, ReadOptions

#: The type of each packed array.
TREES = {
    "sizes": "<i2",
    "feature": "<i4",
    "threshold": "<f4",
    "missing_left": "u1",
    "set_sizes": "<u2",
    "codes": "<u2",
    "left": "<i2",
    "right": "<i2",
    "leaf": "<f8",
}
INPUTS = {
    "numbers": "<i4",
    "center": "<f8",
    "scale": "<f8",
    "gain": "<f8",
    "flags": "<i4",
    "codes": "<i4",
}
LAYERS = dict.fromkeys(("direct", "hidden", "bias", "output"), "<f8")


def blend_to_json(blend: Blend) -> dict[str, Any]:
    """The keys "inputs", "columns", "intercept" and "members" of a model file."""
    encoding = blend.encoding
    return {
        "inputs": {"names": encoding.names, "named": encoding.named, "left_out": encoding.left_out},
        "columns": [column_to_json(column) for column in encoding.columns],
        "intercept": blend.intercept,
        "members": [{"weight": weight, **_member_to_json(each)} for weight, each in blend.members],
    }


def blend_from_json(document: Mapping[str, Any]) -> Blend:
    """The model, once it is sure to run. A fault raises one of Python's own errors."""
    inputs, columns = document["inputs"], tuple(map(_column, document["columns"]))
    names = tuple(map(str, inputs["names"]))
    if not columns or not {column.name for column in columns} <= set(names):
        raise ValueError("its columns are not among its inputs")
    left_out = {name: str(reason) for name, reason in inputs["left_out"].items()}
    encoding = Encoding(columns, names, bool(inputs["named"]), left_out)
    width = len(encoding.sources)
    members = [(_number(each["weight"]), _member(each, width)) for each in document["members"]]
    if not members:
        raise ValueError("it has no members")
    return Blend(encoding, members, _number(document["intercept"]))


def column_to_json(column: Column) -> dict[str, Any]:
    """An entry of "columns"."""
    own: dict[str, dict[str, Any]] = {
        "number": {
            "origin": column.origin,
            "resolution": column.resolution,
            "decimal": column.notation.decimal,
        },
        "date": {"order": column.notation.dates, "utc": column.utc},
        "category": asdict(column.categories) if column.categories else {},
        "boolean": {},
    }
    summary = column.summary and asdict(column.summary)
    return {"name": column.name, "kind": column.kind, **own[column.kind], "summary": summary}


def _column(document: Mapping[str, Any]) -> Column:
    kind, own = _one_of(document["kind"], *get_args(Kind)), dict[str, Any]()
    if kind == "number":
        own = {name: _number(document[name]) for name in ("origin", "resolution")}
        if own["resolution"] and own["resolution"] < 1e-100:
            raise ValueError("a column's resolution is too small")
        mark = _one_of(document["decimal"], None, *get_args(DecimalMark))
        own["notation"] = ReadOptions(decimal=mark)
    elif kind == "date":
        order = _one_of(document["order"], None, *get_args(DateOrder))
        own = {"notation": ReadOptions(dates=order), "utc": bool(document["utc"])}
    elif kind == "category":
        exact, folded = (tuple(map(str, document[name])) for name in ("exact", "folded"))
        if not 0 < len(set(exact)) == len(exact) == len(folded):
            raise ValueError("a column lists no category, or one twice")
        own = {"categories": Categories(str(document["salt"]), exact, folded)}
    summary = None if document["summary"] is None else _summary(document["summary"])
    return Column(str(document["name"]), kind, **own, summary=summary)


def _summary(document: Mapping[str, Any]) -> ColumnSummary:
    bulk = sizes = None
    if document["bulk"] is not None:
        low, high = map(_number, document["bulk"])
        bulk = low, high
    if document["sizes"] is not None:
        small, typical, large = map(_number, document["sizes"])
        sizes = small, typical, large
    return ColumnSummary(_number(document["missing"]), _number(document["zeros"]), bulk, sizes)


def _member_to_json(member: Member) -> dict[str, Any]:
    if isinstance(member, Network):
        arrays = pack(vars(member.inputs), INPUTS) | pack(vars(member), LAYERS)
        return {"kind": "network", **arrays, "offset": member.offset}
    trees = pack(vars(member.trees), TREES)
    if isinstance(member, Boosted):
        return {"kind": "boosted", "count": member.count, "trees": trees}
    return {"kind": "forest", "margin": member.margin, "trees": trees}


def _member(document: Mapping[str, Any], width: int) -> Member:
    kind = _one_of(document["kind"], "boosted", "forest", "network")
    if kind == "network":
        return _network(document, width)
    arrays = _unpack(document["trees"], TREES)
    arrays["missing_left"] = arrays["missing_left"] > 0
    trees = Trees(**arrays)
    trees.check(width)
    if kind == "boosted":
        return Boosted(trees, math.ceil(_positive(document["count"])))
    low, high = map(_positive, document["margin"])
    return Forest(trees, (low, high))


def _network(document: Mapping[str, Any], width: int) -> Network:
    inputs = Inputs(**_unpack(document, INPUTS))
    direct, hidden, bias, output = _unpack(document, LAYERS).values()
    features = np.concatenate([inputs.numbers, inputs.flags])
    if ((features < 0) | (features >= width)).any():
        raise ValueError("a network reads a column that the model lacks")
    pairs = [(inputs.numbers, each) for each in (inputs.center, inputs.scale, inputs.gain)]
    pairs += [(inputs.flags, inputs.codes), (features, direct), (bias, output)]
    if any(len(one) != len(other) for one, other in pairs) or (inputs.scale <= 0).any():
        raise ValueError("a network's weights do not fit its inputs")
    hidden = hidden.reshape(len(inputs), len(bias))
    return Network(inputs, direct, hidden, bias, output, _number(document["offset"]))


def pack(arrays: Mapping[str, Any], types: Mapping[str, str]) -> dict[str, str]:
    """Each of the named arrays as the base64 of its bytes, which is read with no parsing."""
    return {
        name: b64encode(np.asarray(arrays[name], dtype).tobytes()).decode()
        for name, dtype in types.items()
    }


def _unpack(document: Mapping[str, Any], types: Mapping[str, str]) -> dict[str, Array]:
    arrays = {name: np.frombuffer(b64decode(document[name]), kind) for name, kind in types.items()}
    if not all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind == "f"):
        raise ValueError("a weight is not a number")
    return arrays


def _one_of(value: Any, *allowed: Any) -> Any:
    if value not in allowed:
        raise ValueError(f"{value!r} is none of {allowed}")
    return value


def _number(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError("a weight is not a number")
    return number


def _positive(value: Any) -> float:
    if (number := _number(value)) <= 0:
        raise ValueError("a count or a margin is not above zero")
    return number
