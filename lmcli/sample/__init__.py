"""Which rows a model uses, in what order, and with what levels and groups."""
