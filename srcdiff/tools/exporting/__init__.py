"""Write a derivative as a module that runs without srcdiff."""
