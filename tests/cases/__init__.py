"""Functions as users write them, by topic. Every module here is collected by the tests."""
