"""Config in, one call out: the only code that knows Hydra."""
