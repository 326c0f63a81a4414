"""Give a kernel numbers in place of what only Python can hold. Each pass is core to core.

`optionals` makes a flag and a number of what may be None. `coding` makes an integer of a string or
of any other object that stays as it is, and lists of the function's own dicts, sets and deques.
"""
