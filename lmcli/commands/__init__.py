"""The Python library: one module and one function for each command. The command line only calls them."""
