"""`python -m tsmon`."""

from tsmon.cli.main import main

main()
