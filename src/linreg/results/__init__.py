"""Where results go out: the model, its statistics, its table, its plots and its file."""
