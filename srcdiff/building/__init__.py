"""Write code in the core. This is all that `transform` and `optimize` know of the specialiser.

`Builder` appends operations, `Emitter` adds calls and templates, and `algebra` and `ranges`
simplify what is emitted.
"""
