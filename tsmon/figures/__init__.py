"""Charts as SVG, for figure files and for the report.

`curves` and `effects` say what a picture shows, as a `Plot` that has no size yet. `layout` gives
its parts their places, `svg` draws them, and `files` makes the SVG, PNG or PDF file.
"""
