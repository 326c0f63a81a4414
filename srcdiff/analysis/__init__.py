"""Questions about a function in the core. An analysis errs towards doubt, and changes nothing.

The exception is `activity.activate`, which records its answer. Any later stage may use any module.
"""
