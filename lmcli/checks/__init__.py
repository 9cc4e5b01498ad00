"""Pass or fail conditions on a Report."""
