"""Whether to believe a fit: influence, tests of assumptions and the data behind the plots."""
