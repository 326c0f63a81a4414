"""Reverse mode: `recording` writes the forward pass, and `backward` the adjoints.

After optimisation, `saving` carries values between the two, and `splitting` makes a pullback.
"""
