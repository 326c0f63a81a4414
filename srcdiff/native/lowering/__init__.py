"""Walk a function of the core, and emit its kernel as scalar code and loop nests.

`kernel.py` uses `operations.KernelBuilder`. It is built up from `ArrayBuilder`, one concern a
class: `Environment` (variables), `Forms` and `NumberChecks` (Python's numbers), and `Control`.
"""
