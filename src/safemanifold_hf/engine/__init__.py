"""BART in int8 on ONNX Runtime. Graphs are built from the weights when first needed, with no torch and no export."""
