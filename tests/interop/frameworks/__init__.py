"""Tests that import a framework."""
