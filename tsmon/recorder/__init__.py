"""What runs inside a job under `tsmon run`. docs/recording.md describes the file that it writes.

The job's Python may be 3.9 and may lack tsmon. So this package is loaded by its path under another
name, imports only the standard library, and imports its own modules relatively.
"""
