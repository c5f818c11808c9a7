"""Bring conversations in from files, through the gate."""
