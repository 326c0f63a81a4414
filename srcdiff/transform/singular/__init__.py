"""Edits that keep a derivative right at kinks, and at zeros beside infinities."""
