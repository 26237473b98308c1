"""Runs `graphferry demo` in a pseudo-terminal, and saves what it shows as demo.svg."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

COLUMNS = 100
# Rich's own template fetches a font.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" xml:space="preserve">
<style>
.{unique_id}-matrix, .{unique_id}-title {{
  font-family: Menlo, "DejaVu Sans Mono", Consolas, monospace;
  font-size: {char_height}px;
}}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">
{backgrounds}{matrix}
</g>
</svg>
"""


def run_demo() -> str:
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm-256color", "LANG": "C.UTF-8", "COLUMNS": str(COLUMNS), "LINES": "60"}
    command = [Path(sys.executable).with_name("graphferry"), "demo"]
    demo = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    output = b""
    with suppress(OSError):  # Linux ends a pseudo-terminal with EIO.
        while chunk := os.read(ours, 65536):
            output += chunk
    if demo.wait():
        sys.exit(f"The demo failed:\n{output.decode()}")
    return output.decode()


def final_screen(output: str) -> str:
    """Applies the cursor movements with which the live table redraws itself."""
    lines = [""]
    for piece in re.split(r"(\n|\r|\x1b\[(?:1A|2K|\?25[hl]))", output):
        if piece == "\n":
            lines.append("")
        elif piece == "\x1b[1A":
            lines.pop()
        elif piece == "\x1b[2K":
            lines[-1] = ""
        elif not piece.startswith(("\r", "\x1b[?")):
            lines[-1] += piece
    return "\n".join(lines).rstrip()


if __name__ == "__main__":
    console = Console(record=True, width=COLUMNS)
    for line in Text.from_ansi(final_screen(run_demo())).split():
        console.print(*line.divide(range(COLUMNS, len(line), COLUMNS)), sep="\n")
    console.save_svg(
        str(Path(__file__).with_name("demo.svg")),
        title="graphferry demo",
        theme=MONOKAI,
        code_format=TEMPLATE,
        unique_id="demo",
    )
