"""What runs the networks. `protocol.py` says what a backend does; `pytorch/` and `onnx/` each have one."""
