"""Sample inputs for every rule, a file for each family. `tests/test_rules.py` checks them."""
