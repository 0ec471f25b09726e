"""The report: one HTML file. `figures` lays the charts out, and the templates draw them as SVG."""
