"""Where rows come in: arrays, frames, files and Dask collections all become blocks."""
