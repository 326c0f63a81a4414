"""Forward-mode templates, a file for each family."""
