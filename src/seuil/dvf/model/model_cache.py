"""What a valuation keeps between calls: the prepared sales, and each département's price model.

Both are stored as plain data, so that opening them runs no code.
"""

import hashlib
import io
import json
import os
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from seuil.core.types import Array, PathName
from seuil.dvf.data.cache import Parts, cached
from seuil.dvf.data.label import Label
from seuil.dvf.data.layouts import Departments
from seuil.dvf.data.sales import Files, Sales, as_categories, prepare
from seuil.dvf.model.homes import COLUMNS
from seuil.dvf.model.market import STATE
from seuil.dvf.model.price_model import PriceModel
from seuil.learning.ensemble.trees import Trees
from seuil.tables.io.paths import expand

_TREES = ("correction", "error_size")


def prepared_sales(
    files: Files,
    folder: PathName | None,
    department: Departments | None = None,
    drop_missing: bool = False,
) -> Sales:
    """What `prepare` gives. The `folder` keeps the sales of the last files that were read."""
    paths = expand([files] if isinstance(files, str | os.PathLike) else files)
    read = partial(prepare, paths, department=department, drop_missing=drop_missing)
    if folder is None or not all(os.access(path, os.R_OK) and path.is_file() for path in paths):
        return read()
    content = repr(([*map(_digest, paths)], department, drop_missing)).encode()
    return cached(Path(folder, "sales.zip"), content, read, _encode_sales, _decode_sales)


def price_model(sales: pl.DataFrame, folder: PathName | None) -> PriceModel:
    """The model of one département's `sales`. The `folder` keeps each département's last one."""

    def train() -> PriceModel:
        from seuil.dvf.model import price_training

        return price_training.train(sales)

    if folder is None:
        return train()
    path = Path(folder, f"prices-{sales['department'][0]}.zip")
    content = sales.select(*COLUMNS, "price").hash_rows().to_numpy().tobytes()
    return cached(path, content, train, _encode_model, _decode_model)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _encode_sales(sales: Sales) -> Parts:
    sales.frame().write_parquet(table := io.BytesIO())
    counts = json.dumps([sales.transactions, sales.set_aside])
    return {"sales.parquet": table.getvalue(), "counts.json": counts.encode()}


def _decode_sales(parts: Parts) -> Sales:
    transactions, set_aside = json.loads(parts["counts.json"])
    frame = as_categories(pl.read_parquet(parts["sales.parquet"]).rechunk())
    return Sales(Label(), transactions, set_aside, frame)


def _encode_model(model: PriceModel) -> Parts:
    arrays = {f"market.{name}": values for name, values in model.market.items()}
    for part in _TREES:
        arrays |= {f"{part}.{f.name}": getattr(getattr(model, part), f.name) for f in fields(Trees)}
    parts = {}
    for name, values in (arrays | {"quantiles": model.quantiles}).items():
        np.save(file := io.BytesIO(), values, allow_pickle=False)
        parts[f"{name}.npy"] = file.getvalue()
    return parts


def _decode_model(parts: Parts) -> PriceModel:
    def read(name: str) -> Array:
        values: Array = np.load(io.BytesIO(parts[f"{name}.npy"]), allow_pickle=False)
        return values

    market = {name: read(f"market.{name}") for name in STATE}
    correction, error_size = (
        Trees(*(read(f"{part}.{f.name}") for f in fields(Trees))) for part in _TREES
    )
    return PriceModel(market, correction, error_size, read("quantiles"))
