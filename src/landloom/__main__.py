"""Run the command as `python -m landloom`."""

from landloom.cli import main

main()
