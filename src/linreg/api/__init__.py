"""The public functions, which check their arguments and join a source to a solver."""
