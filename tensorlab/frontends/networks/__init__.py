"""What the importers of PyTorch and ONNX share: a graph under construction, its values, and the usual layers."""
