"""Hd-Deep-EM and the paper's variants of it: one network and one loop."""
