"""Runs the live view on the example pipeline, and saves the terminal's screen as an SVG file.

The same run's report is then drawn as an HTML page, whose top is saved as a WebP file.
"""

import html
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from browser import Browser
from harness import ROOT, Target
from terminal import Terminal

COLUMNS, LINES = 104, 30
WIDTH, HEIGHT, MARGIN = 8.4, 18, 12  # of a character, and around the screen
PAGE_SIZE = 1200, 708
PAPER, INK = "#14161b", "#d5d8de"
PALETTE = {
    **{"black": PAPER, "red": "#f0626b", "green": "#7cc379", "yellow": "#e5c07b"},
    **{"blue": "#2f5fa8", "magenta": "#c678dd", "cyan": "#56b6c2", "white": "#ffffff"},
}
# Fonts disagree on these, so they are drawn: the part of a cell's width and height that each fills.
BLOCKS = {block: ((n + 1) / 8, 0.8) for n, block in enumerate("▏▎▍▌▋▊▉")}
BLOCKS |= {block: (1, (n + 1) / 10) for n, block in enumerate("▁▂▃▄▅▆▇█")}


def box(x, y, width, height, colour):
    place = f'x="{MARGIN + x * WIDTH:.1f}" y="{MARGIN + y * HEIGHT:.1f}"'
    size = f'width="{width * WIDTH:.1f}" height="{height * HEIGHT:.1f}"'
    return f'<rect {place} {size} fill="{colour}" shape-rendering="crispEdges"/>'


def shapes(y, x, text, style):
    colour = PALETTE.get(style.colour, INK)
    if style.background:
        yield box(x, y, len(text), 1, PALETTE[style.background])
    for word in re.finditer(f"[{''.join(BLOCKS)}]|[^ {''.join(BLOCKS)}]+", text):
        column = x + word.start()
        if word[0] in BLOCKS:
            width, height = BLOCKS[word[0]]
            yield box(column, y + 0.9 - height, width, height, colour)
            continue
        place = f'x="{MARGIN + column * WIDTH:.1f}" y="{MARGIN + (y + 0.76) * HEIGHT:.1f}"'
        look = f'textLength="{len(word[0]) * WIDTH:.1f}" fill="{colour}"'
        look += ' font-weight="bold"' * style.bold
        yield f"<text {place} {look}>{html.escape(word[0])}</text>"


def draw(runs):
    size = f'width="{COLUMNS * WIDTH + 2 * MARGIN:.0f}" height="{LINES * HEIGHT + 2 * MARGIN}"'
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>',
            f'<rect {size} rx="6" fill="{PAPER}"/>',
            *("".join(shapes(*run)) for run in runs if run[2].strip() or run[3].background),
            "</svg>\n",
        ]
    )


def main():
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with (
        tempfile.TemporaryDirectory() as directory,
        Target("python", "examples/tiny_sd.py", cwd=ROOT, env=os.environ | path) as target,
        Terminal(Path(directory) / "socket", COLUMNS, LINES) as terminal,
    ):
        time.sleep(3)  # its first request warms it up
        page = Path(directory) / "page.html"
        terminal.profile(target.pid, f"--format html -o {page}")
        time.sleep(30)
        terminal.expect(r"^component/unet")
        Path(sys.argv[1]).write_text(draw(terminal.runs()))
        terminal.type("q")
        terminal.expect("^status=0")
        target.process.kill()
        with Browser(Path(directory) / "browser") as browser:
            browser.open(page, "dark", *PAGE_SIZE)
            Path(sys.argv[2]).write_bytes(browser.screenshot(format="webp", quality=80))


main()
