"""Where rows are summarised: one pass turns blocks into mergeable means and cross-products."""
