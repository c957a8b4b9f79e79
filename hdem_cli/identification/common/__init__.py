"""What the general estimators share: standardised samples, their moments, and regressions on them."""
