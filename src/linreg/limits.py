"""The sizes past which input is refused, before it can exhaust the memory."""

# The moments take 16·columns² bytes, 1.6 GB here. Indicator terms and targets count as columns.
MAX_MOMENT_COLUMNS = 10_000
MAX_LEVELS = 5_000
# A least-squares model takes about 13·terms² bytes as JSON, so this holds one of MAX_MOMENT_COLUMNS terms.
MAX_MODEL_FILE_BYTES = 2_000_000_000
# Cross-validation keeps moments for each fold: folds × columns², at 16 bytes each.
MAX_FOLD_CELLS = 250_000_000
MAX_FOLDS = 10_000
MAX_PENALTIES = 10_000
# A path has a coefficient for each penalty, term and target, and a few copies are alive at once.
MAX_PATH_CELLS = 100_000_000
# A file with fewer rows than columns is read into memory, up to this many cells: 1 GB, and as much for a copy.
MAX_GATHERED_CELLS = 125_000_000
# A line of 100,000 numbers in full precision takes 2.5 MB.
MAX_TABLE_COLUMNS = 100_000
MAX_LINE_BYTES = 8 << 20
