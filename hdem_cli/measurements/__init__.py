"""The data types, and reading, aligning and writing them."""
