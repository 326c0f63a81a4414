"""What kernels call, written against Numba's internals, and how they are compiled and cached."""
