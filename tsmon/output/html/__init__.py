"""The report: one HTML file, with its charts drawn by `tsmon.figures`."""
