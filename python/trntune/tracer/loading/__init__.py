"""Loads a kernel from its file, gives it its arguments, and runs it."""
