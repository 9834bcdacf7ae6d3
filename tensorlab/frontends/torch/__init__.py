"""From a PyTorch model to an `nn` graph, through `torch.export`."""
