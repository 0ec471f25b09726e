"""Series and a view to styled lines. Only `canvas` imports plotext.

`chart` says what to show, `paint` makes a picture of it, and `frame` adds the border and cursor.
A cell of the terminal holds a braille character, which is 2 dots wide and 4 high.
"""
