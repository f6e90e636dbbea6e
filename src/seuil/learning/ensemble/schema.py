"""The default model's columns and members as plain JSON, and back."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from seuil.core.types import Array
from seuil.learning.encoding import Column, Encoding, Kind
from seuil.learning.ensemble.blend import Blend, Boosted, Forest, Member
from seuil.learning.ensemble.network import Inputs, Network
from seuil.learning.ensemble.trees import Trees

_SCALES = ("center", "scale", "gain")


def blend_to_json(blend: Blend) -> dict[str, Any]:
    """The keys "inputs", "columns", "intercept" and "members" of a model file."""
    encoding = blend.encoding
    return {
        "inputs": {"names": list(encoding.names), "named": encoding.named},
        "columns": [_column_to_json(column) for column in encoding.columns],
        "intercept": blend.intercept,
        "members": [
            {"weight": weight, **_member_to_json(member)} for weight, member in blend.members
        ],
    }


def blend_from_json(document: Mapping[str, Any]) -> Blend:
    """The model, once it is sure to run. A fault raises one of Python's own errors."""
    names = tuple(map(str, document["inputs"]["names"]))
    columns = tuple(map(_column_from_json, document["columns"]))
    if not columns or not {column.name for column in columns} <= set(names):
        raise ValueError("its columns are not among its inputs")
    encoding = Encoding(columns, names, bool(document["inputs"]["named"]))
    members = [
        (float(_array(member["weight"], ())), _member_from_json(member, len(encoding.sources)))
        for member in document["members"]
    ]
    return Blend(encoding, members, float(_array(document["intercept"], ())))


def _column_to_json(column: Column) -> dict[str, Any]:
    own = {"number": {"origin": column.origin}, "category": {"categories": list(column.categories)}}
    return {"name": column.name, "kind": column.kind, **own.get(column.kind, {})}  # type: ignore[dict-item]


def _column_from_json(document: Mapping[str, Any]) -> Column:
    kind = document["kind"]
    if kind not in get_args(Kind):
        raise ValueError(f"a column is of the unknown kind {kind!r}")
    categories = tuple(map(str, document["categories"])) if kind == "category" else ()
    if kind == "category" and not 0 < len(set(categories)) == len(categories):
        raise ValueError("a column lists no category, or one twice")
    origin = float(_array(document["origin"], ())) if kind == "number" else 0.0
    return Column(str(document["name"]), kind, categories, origin)


def _member_to_json(member: Member) -> dict[str, Any]:
    if isinstance(member, Boosted):
        return {"kind": "boosted", "count": member.count, "trees": member.trees.to_json()}
    if isinstance(member, Forest):
        return {"kind": "forest", "margin": list(member.margin), "trees": member.trees.to_json()}
    inputs = {
        name: getattr(member.inputs, name).tolist()
        for name in ("numbers", *_SCALES, "flags", "codes")
    }
    layers = {
        name: getattr(member, name).tolist() for name in ("direct", "hidden", "bias", "output")
    }
    return {"kind": "network", **inputs, **layers, "offset": member.offset}


def _member_from_json(document: Mapping[str, Any], width: int) -> Member:
    kind = document["kind"]
    if kind == "boosted":
        return Boosted(
            Trees.from_json(document["trees"], width), int(_positive(document["count"], ()))
        )
    if kind == "forest":
        low, high = _positive(document["margin"], (2,)).tolist()
        return Forest(Trees.from_json(document["trees"], width), (low, high))
    if kind != "network":
        raise ValueError(f"a member is of the unknown kind {kind!r}")
    numbers, flags = (_features(document[name], width) for name in ("numbers", "flags"))
    center, gain = (_array(document[name], numbers.shape) for name in ("center", "gain"))
    scale, codes = (
        _positive(document["scale"], numbers.shape),
        _array(document["codes"], flags.shape),
    )
    inputs = Inputs(numbers, center, scale, gain, flags, codes.astype(np.intp))
    units = len(document["bias"])
    return Network(
        inputs,
        _array(document["direct"], (len(inputs),)),
        _array(document["hidden"], (len(inputs), units)),
        _array(document["bias"], (units,)),
        _array(document["output"], (units,)),
        float(_array(document["offset"], ())),
    )


def _array(values: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(values, dtype=np.float64).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("a weight is not a number")
    return array


def _positive(values: Any, shape: tuple[int, ...]) -> Array:
    if ((array := _array(values, shape)) <= 0).any():
        raise ValueError("a scale is not above zero")
    return array


def _features(values: Any, width: int) -> Array:
    features = _array(values, (-1,))
    if ((features < 0) | (features >= width)).any():
        raise ValueError("a network reads a column that the model lacks")
    return features.astype(np.intp)
