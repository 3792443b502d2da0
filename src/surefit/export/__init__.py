"""A model as SQL or ONNX. `recipe` says once how a row is scored, as a `graph` that each back end translates."""
