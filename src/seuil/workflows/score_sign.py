"""Check that a saved threshold is applied to scores of the sign that it was chosen on."""

from dataclasses import replace

from seuil.core.errors import InputError
from seuil.tables.io.column_paths import ColumnPath


def check_sign(score: ColumnPath, chosen_on_negated: bool | None) -> None:
    """Refuse `--score points` for a choice made with `--score=-points`, and the reverse.

    The scores cannot show this mistake if they are few, or lie on both sides of zero.
    `chosen_on_negated` is `None` for a threshold that comes without a choice.
    """
    if chosen_on_negated not in (None, score.negated):
        riskier, minus = ("lower", "with") if chosen_on_negated else ("higher", "without")
        other_sign = replace(score, negated=not score.negated)
        raise InputError(
            f"The threshold was chosen {minus} a minus sign before the score column, so a "
            f"{riskier} value is riskier. Pass --score={other_sign.name}, or choose the threshold "
            f"again with `seuil evaluate --score={score.name} --save`."
        )
