"""Takes `--src.KEY VALUE` and `--dst.KEY VALUE` off a command line, which click cannot declare."""

import re
from collections import deque

import click

from local_cli.repeated_flags import refuse_repeats

_SIDES = ("--src.", "--dst.")
_HELP = (
    ("--src.KEY VALUE", "A key of the source's config. @FILE reads a file."),
    ("--dst.KEY VALUE", "A key of the destination's, such as edition_configs.graph."),
)
_FLAG = re.compile(r"--[a-z][\w.-]*(=|$)")


class DottedCommand(click.Command):
    """A command that passes its callback `src_values` and `dst_values`: keys with their text."""

    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        values: dict[str, list[tuple[str, str]]] = {side: [] for side in _SIDES}
        words, others = deque(args), []
        suspect = None
        while words:
            word = words.popleft()
            if not word.startswith(_SIDES):
                others.append(word)
                continue
            flag, has_value, value = word.partition("=")
            if not has_value:
                if not words or _FLAG.match(words[0]):
                    raise click.UsageError(
                        f"{flag} has no value. If it was a variable, that variable is empty.", ctx
                    )
                value = words.popleft()
            if words and not _FLAG.match(words[0]):
                suspect = flag
            values[flag[:6]].append((flag[6:], value))
        try:
            refuse_repeats(self, ctx, others)
            stray = super().parse_args(ctx, others)
        except click.NoSuchOption as error:
            if not suspect or _FLAG.match(error.option_name):
                raise
            stray = [error.option_name]  # Such as the minus in an unquoted expression.
        if stray:
            # The words are not shown, since one may be part of a key.
            where = f" after the value of {suspect}" if suspect else ""
            raise click.UsageError(
                f"There {'is a stray word' if len(stray) == 1 else f'are {len(stray)} stray words'}"
                f'{where}. Put quotes around a value with spaces, as in --src.query "$QUERY".',
                ctx,
            )
        ctx.params |= {"src_values": values["--src."], "dst_values": values["--dst."]}
        return []

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_options(ctx, formatter)
        with formatter.section("Connector settings"):
            formatter.write_dl(_HELP)
