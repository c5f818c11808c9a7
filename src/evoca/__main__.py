"""`python -m evoca`."""

from evoca.cli.main import main

main()
