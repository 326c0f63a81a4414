"""All that depends on Numba: what kernels call, and how they are compiled and cached."""
