"""Numerical routines that particular rules call, such as the cofactors for `np.linalg.det`.

They run as plain NumPy. For higher orders, each has a rule or is differentiated from its source.
A module that imports SciPy is itself imported only by the `scipy_x` rules.
"""
