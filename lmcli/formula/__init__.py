"""R's formula and expression language, and the design that it describes."""
