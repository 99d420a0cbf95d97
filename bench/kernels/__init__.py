"""Times operators beside NumPy, PyTorch and ONNX Runtime. Start it with bench/run kernels."""
