"""Files as people save them, read into chunks of typed columns."""
