"""Find searches: loops whose answer depends on `wrt` only through the outcomes of comparisons.

Along the path taken, a bisection's answer has slope 0, or that of its first bracket. `terms` puts
the core in a form without memory, `samples` runs that on made-up numbers, `recognition` finds the
searches, and `consequences` says whether the wrong slope would reach the result.
"""
