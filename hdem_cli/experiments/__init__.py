"""Event sets and test beds, which hold the truth: withhold, add noise, score, classify."""
