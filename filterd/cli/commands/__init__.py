"""One module a command, each with a `command`. They parse, call and print."""
