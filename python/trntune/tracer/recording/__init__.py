"""The recorder of a trace, and the ways in which an operation adds to it."""
