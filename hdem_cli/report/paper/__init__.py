"""The paper's figures, tables and claims, from our runs."""
