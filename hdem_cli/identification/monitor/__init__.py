"""Finding when new data stops fitting a model, and which line, node or sensor is to blame."""
