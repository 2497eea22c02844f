"""A real terminal, to type into and to read: tmux, on a socket of its own."""

import os
import re
import subprocess
from typing import NamedTuple

from harness import COMMAND, PATIENCE, wait_until

COLOURS = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"]


class Style(NamedTuple):
    colour: str | None = None
    background: str | None = None
    bold: bool = False
    reverse: bool = False

    def after(self, code):
        """Applies one number of an SGR sequence."""
        if code // 10 in (3, 4):
            colour = None if code % 10 == 9 else COLOURS[code % 10]
            return self._replace(**{"colour" if code < 40 else "background": colour})
        changes = {0: Style()._asdict(), 1: {"bold": True}, 7: {"reverse": True}}
        return self._replace(**changes.get(code, {}))


def open_apart(path, flags):
    return os.open(path, flags | os.O_NOCTTY)


class Terminal:
    def __init__(self, socket, columns=80, lines=24):
        self.socket = socket
        self.tmux(
            "new-session", "-d", "-x", columns, "-y", lines, "PS1='$ ' LANG=C.UTF-8 bash --norc"
        )

    def tmux(self, *words):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, words)]
        return subprocess.check_output(argv, text=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.tmux("kill-server")

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def size(self):
        """As programs see it. tmux holds a change back for a moment after another."""
        with open(self.tmux("display", "-p", "#{pane_tty}").strip(), opener=open_apart) as tty:
            return tuple(os.get_terminal_size(tty.fileno()))

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def runs(self):
        """The screen as (line, column, text, style), for each stretch of one style."""
        style = Style()
        for y, line in enumerate(self.tmux("capture-pane", "-p", "-e", "-N").splitlines()):
            x = 0
            for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
                if text:
                    yield y, x, text, style
                x += len(text)
                for code in filter(None, codes.split(";")):
                    style = style.after(int(code))

    def style_of(self, start):
        """Of the line that begins so."""
        return next(
            (s for _, x, text, s in self.runs() if not x and text.startswith(start)), Style()
        )

    def history(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def expect(self, pattern, read=None, seconds=PATIENCE / 4):
        try:
            return wait_until(
                lambda: re.search(pattern, (read or self.screen)(), re.M | re.S), seconds
            )
        except AssertionError:
            raise AssertionError(f"{pattern!r} is not on the screen:\n{self.screen()}") from None

    def profile(self, pid, arguments, environment=""):
        self.type(f"{environment} {COMMAND} -p {pid} {arguments}; echo status=$?", "Enter")
