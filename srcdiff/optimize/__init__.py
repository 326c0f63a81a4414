"""Passes that make a function smaller or faster, or name its results. Each edits a block in place.

Other packages may call the passes, and `driver/stages/passes.py` gives their order. Each has small
before-and-after cases in `tests/optimize/passes`.
"""
