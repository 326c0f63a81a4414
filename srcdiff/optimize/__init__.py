"""Passes that make a function smaller or faster. Each edits a block in place."""
