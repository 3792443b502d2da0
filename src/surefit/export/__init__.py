"""A model as SQL, ONNX or the page's script. `recipe` says once how a row is scored, and each translates that."""
