"""Questions about a function in the core. An analysis changes nothing, and errs towards doubt."""
