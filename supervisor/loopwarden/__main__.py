"""`python -m loopwarden`."""

from loopwarden.cli.main import main

main()
