"""What a terminal shows after the text that was sent to it. It knows only what Textual sends."""

import re

from rich.cells import cell_len

_PIECE = re.compile(
    r"\x1b\[(?P<row>\d+);(?P<column>\d+)H"  # Moves the cursor.
    r"|\x1b\[[0-?]*[ -/]*[@-~]"  # Colours and modes.
    r"|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)"  # The clipboard.
    r"|(?P<text>[^\x1b]+)"
)


class Display:
    def __init__(self, size):
        self.resize(size)
        self._unread = ""

    def resize(self, size):
        width, height = size
        self._cells = [[" "] * width for _ in range(height)]
        self._x = self._y = 0

    @property
    def rows(self):
        return ["".join(row) for row in self._cells]

    @property
    def text(self):
        return "\n".join(self.rows)

    def feed(self, text):
        """The text may end within an escape sequence."""
        text, position = self._unread + text, 0
        while piece := _PIECE.match(text, position):
            position = piece.end()
            if piece["row"]:
                self._x, self._y = int(piece["column"]) - 1, int(piece["row"]) - 1
            for char in piece["text"] or "":
                self._print(char)
        self._unread = text[position:]

    def _print(self, char):
        if char == "\n":
            self._y += 1
        if char in "\r\n":
            self._x = 0
            return
        width = cell_len(char)
        if width and self._y < len(self._cells) and self._x + width <= len(self._cells[0]):
            # The second cell of a wide character holds nothing.
            self._cells[self._y][self._x : self._x + width] = [char, ""][:width]
        self._x += width
