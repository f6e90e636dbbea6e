"""Refuse an option that is given twice, where the parser would silently keep its last value."""

from collections import Counter
from typing import Any

from typer.core import TyperGroup


class RefusesRepeatedOptions(TyperGroup):
    """The root of the commands. It checks the arguments of every command below it, at any depth.

    An option is repeatable if its type is a list. Repeating a flag loses nothing, so it is allowed.
    """

    # The context and command types are Click's or Typer's own copy, depending on its version.
    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[Any, Any, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None:
            _check(command, command.context_class(command, ctx, name), arguments)
        return name, command, arguments


def _check(command: Any, ctx: Any, arguments: list[str]) -> None:
    _, remaining, given = command.make_parser(ctx).parse_args(list(arguments))
    for option, count in Counter(given).items():
        if count > 1 and not (option.multiple or option.is_flag):
            ctx.fail(f"{option.opts[0]} takes one value, and is given {count} times. Keep one.")
    if isinstance(command, TyperGroup) and remaining:
        name, *arguments = remaining
        if (subcommand := command.get_command(ctx, name)) is not None:
            _check(subcommand, subcommand.context_class(subcommand, ctx, name), arguments)
