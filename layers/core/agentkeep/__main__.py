"""`python -m agentkeep`."""

from agentkeep.cli.main import main

main()
