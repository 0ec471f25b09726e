"""Runs on other hosts: a tsmon there judges them, and sends what changes through `ssh`."""
