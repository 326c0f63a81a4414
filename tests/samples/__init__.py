"""Sample inputs for every rule, a file for each family. `tests/rules/test_rules.py` checks them."""
