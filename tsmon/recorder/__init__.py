"""What runs inside a job, by `tsmon run` or `tsmon enable`. docs/recording.md describes its file.

The job's Python may be 3.9 and may lack tsmon. So this package is loaded by its path under another
name, imports only the standard library, and imports its own modules relatively.
"""
