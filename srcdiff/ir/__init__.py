"""The core language: typed, structured and in single-assignment form.

`nodes`, `types` and `syntax` define it. `walk`, `cloning`, `dump` and `validate` serve every stage.
"""
