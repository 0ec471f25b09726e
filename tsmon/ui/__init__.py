"""The Textual app.

`app` wires the monitor to `pages`, which are screens. They are made of `tabs` and `widgets`, which
draw the shared `session`. An action only changes some state; the app then has the page draw itself
again, and the rows that differ go to the terminal.
"""
