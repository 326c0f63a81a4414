"""What generated code calls: the heap, stacks, nested values and array helpers.

Any package may use it. It imports the errors and NumPy, and nothing of the compiler, because
`export` copies its helpers by their source. Stored pickles name some of its modules, such as
`checkpoints`, so those must not move.
"""

__origin__ = "helper"
