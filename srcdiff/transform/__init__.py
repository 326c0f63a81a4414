"""Differentiation, from core to core. The calculus itself is in the rules.

The driver uses `forward.Forward` and the `reverse` package, and before them `singular` and
`spectral`. They emit through `building`, and know nothing else of the specialiser.
"""
