"""How one row is scored, as a graph of plain operations. SQL, ONNX and the page each translate it."""
