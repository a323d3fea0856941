"""What every other package shares: legends, evidence, options, summaries, CRSs and errors."""
