"""Route the calls and operators of running code to `watched.dispatch`.

`protocols` does so for a watched value's own methods, `interception` for all that a taped function
calls, and `gates` for functions with rules. Other packages use only `interception.call_traced`.
"""
