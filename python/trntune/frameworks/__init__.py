"""What only a framework's own library can do: PyTorch's programs as HLO, and XLA's partitioner.

Each module imports its framework, so import it only once it is needed.
"""
