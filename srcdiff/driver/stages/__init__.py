"""The steps of `driver/pipeline.py`, between the specialiser, the transforms and a back end.

`passes` gives the order of the optimiser's passes, and lets a test watch each one.
"""
