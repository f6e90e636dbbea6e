"""What "below the market" means."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from seuil.core.errors import InputError
from seuil.dvf.data.months import MONTH

Area = Literal["department", "commune"]
Price = Literal["total", "per-m2"]
Reference = Literal["mean", "median"]

FEWEST_SALES = 5
"""A reference over fewer sales is unreliable, and would give their prices away."""

OUTLIER_RATIO = 3
"""A commune's mean leaves out the sales whose price per m² is over this many times the median."""

_CHOICES = {
    "area": ("department", "commune"),
    "price": ("total", "per-m2"),
    "reference": ("mean", "median"),
}


@dataclass(frozen=True)
class Label:
    """The definition of a sale below the market: `price <= (1 - margin) * reference`.

    The reference is the mean or median price, total or per m², of the sales of the same area and
    calendar month. An area with fewer than five sales in a month has no reference, so no label.
    A commune's mean leaves out the sales whose price per m² is over three times the median, since
    one such deed would make all the others look cheap. They are still labelled.

    Parameters
    ----------
    margin : float, default=0.15
        How far under the reference a price must be, as a share of it.
    area : {"department", "commune"}, default="department"
        Whose sales make the reference.
    price : {"total", "per-m2"}, default="total"
        Which price is compared.
    reference : {"mean", "median"}, default="mean"
        How the month's prices make the reference.

    See Also
    --------
    prepare : Read DVF files and label the sales.
    study : Train and test a model of the sales below the market.

    Examples
    --------
    >>> from seuil import dvf
    >>> dvf.Label(margin=0.10, area="commune", price="per-m2")
    Label(margin=0.1, area='commune', price='per-m2', reference='mean')
    """

    margin: float = 0.15
    area: Area = "department"
    price: Price = "total"
    reference: Reference = "mean"

    def __post_init__(self) -> None:
        if not 0 <= self.margin < 1:
            raise InputError(
                f"The margin is a share from 0 up to 1, not {self.margin:g}. For 10%, write 0.10."
            )
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in choices:
                raise InputError(f'{name} is "{choices[0]}" or "{choices[1]}", not "{given}".')

    @property
    def unit(self) -> pl.Expr:
        """What a price is divided by before it is compared."""
        return pl.col("surface") if self.price == "per-m2" else pl.lit(1.0)

    @property
    def trimmed(self) -> bool:
        """Whether the reference leaves out outliers."""
        return self.area == "commune" and self.reference == "mean"

    @property
    def centre(self) -> pl.Expr:
        """The reference of a group of sales."""
        value = pl.col("price") / self.unit
        if self.trimmed:
            per_m2 = pl.col("price") / pl.col("surface")
            value = value.filter(per_m2 <= OUTLIER_RATIO * per_m2.median())
        return value.mean() if self.reference == "mean" else value.median()

    def apply(self, sales: pl.DataFrame) -> pl.DataFrame:
        """Label sales.

        Parameters
        ----------
        sales : polars.DataFrame
            With `date`, `price`, `surface`, and `department` or `commune`.

        Returns
        -------
        polars.DataFrame
            With `reference` and `below_market`, both null where there are too few sales.

        Examples
        --------
        >>> import polars as pl
        >>> from seuil import dvf
        >>> sales = pl.DataFrame({"price": [70, 100, 100, 110, 120], "department": "44"})
        >>> sales = sales.with_columns(date=pl.date(2024, 3, 5))
        >>> dvf.Label().apply(sales)["below_market"].to_list()
        [True, False, False, False, False]
        """
        reference = pl.when(pl.len() >= FEWEST_SALES).then(self.centre).over(self.area, MONTH)
        return sales.with_columns(reference=reference).with_columns(
            below_market=pl.col("price") / self.unit <= (1 - self.margin) * pl.col("reference")
        )
