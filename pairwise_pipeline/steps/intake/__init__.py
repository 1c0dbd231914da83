"""Taking a study's files into its ledger."""
