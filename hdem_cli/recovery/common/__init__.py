"""What `fusion` and `network` share: noise, delay, edges, and the model of time between scans.

Voltages here are relative: each channel divided by its typical value, less one. So units never matter.
"""
