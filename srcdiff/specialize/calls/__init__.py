"""Calls whose meaning is Python that can be read: a function's own body, or its rule."""
