"""Refuses a repeated flag that takes one value, of which click would keep only the last."""

from collections import Counter

import click


def refuse_repeats(command: click.Command, ctx: click.Context, args: list[str]) -> None:
    _, _, given = command.make_parser(ctx).parse_args(list(args))
    for option, times in Counter(given).items():
        if times == 1 or not isinstance(option, click.Option) or option.multiple:
            continue
        if option.secondary_opts or not option.is_flag:
            flag = next(name for name in option.opts if name.startswith("--"))
            raise click.UsageError(f"{flag} is given {times} times. Give it once.", ctx)
