"""What kernels call, written against Numba's internals, and how they are compiled and cached.

The name of an intrinsic shows in the text of kernels. The cache's keys cover every file here, so
code that shapes machine code belongs here. It imports nothing from the rest of `native`.
"""
