"""agentkeep beside what users do today, in one run on one machine. `make bench` runs it; see docs/performance.md."""
