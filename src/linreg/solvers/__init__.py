"""Where the summary is solved: small algebra turns moments into a model."""
