"""The core language: typed, structured and in single-assignment form."""
