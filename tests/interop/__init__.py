"""Tests of pickling and of the adapters for other frameworks."""
