"""PyTorch's flight-recorder dumps, one for each rank of a real job."""
