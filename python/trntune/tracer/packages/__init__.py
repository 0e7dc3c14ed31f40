"""The packages `nki` and `neuronxcc.nki`, put together from the layers below."""
