"""One module a command: options in, a Report or a stream of rows out."""
