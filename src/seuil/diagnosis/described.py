"""Results that can be said in words."""

from html import escape

from seuil.core.result import Result, present


class Described(Result):
    """A result whose table, in a notebook, stands under its `message`."""

    @property
    def message(self) -> str:
        """The result in words."""
        return str(present("describe", self))

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in self.message.splitlines())
        return lines + super()._repr_html_()
