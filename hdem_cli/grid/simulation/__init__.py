"""Simulating events with ANDES, which is an optional extra."""
