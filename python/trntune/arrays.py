"""The arrays of NumPy, ml_dtypes, JAX and PyTorch, to and from the .npy files of the library."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trntune.tracer.values import dtypes

# Without ml_dtypes. It holds each value exactly, and is bfloat16 again as an argument.
_BFLOAT16_AS_FLOAT32 = np.dtype(np.float32, metadata={"stands_for": dtypes.BFLOAT16})


def is_torch(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _is_jax(value: Any) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


def has_values(tensor: Any) -> bool:
    """False for text such as "bf16[8,8]", a `jax.ShapeDtypeStruct` or a meta tensor."""
    return not tensor.is_meta if is_torch(tensor) else hasattr(tensor, "__array__")


def narrowed(value: Any) -> Any:
    """The chip has no float64, which is NumPy's default, so such an array becomes float32."""
    if not hasattr(value, "shape") or not str(getattr(value, "dtype", "")).endswith("float64"):
        return value
    return value.float() if is_torch(value) else np.asarray(value, np.float32)


def _bits(itemsize: int) -> str:
    return f"uint{8 * itemsize}"


def stored(tensor: Any) -> NDArray[Any]:
    """As the library takes it: a float that NumPy lacks as its bits."""
    if is_torch(tensor):
        torch, tensor = sys.modules["torch"], tensor.detach().cpu().contiguous()
        if not tensor.is_floating_point() or tensor.dtype in (torch.float16, torch.float32):
            return np.asarray(tensor.numpy())
        size = tensor.element_size()
        return np.asarray(tensor.view(getattr(torch, f"int{8 * size}")).numpy()).view(_bits(size))
    array = np.asarray(tensor)
    is_numpys = array.dtype.type.__module__ == "numpy"
    return array.view(array.dtype.str if is_numpys else _bits(array.itemsize))


def widened(value: Any) -> Any:
    """What a reference returned, with each of PyTorch's tensors as an array."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [widened(item) for item in value]
    if is_torch(value):
        return (value.float() if value.is_floating_point() else value).detach().cpu().numpy()
    return value


def _to_torch(array: NDArray[Any], dtype: dtypes.DType) -> Any:
    torch = sys.modules["torch"]
    kind = getattr(torch, dtype.name, None)
    if kind is None or array.dtype.kind == "f":
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"int{8 * array.itemsize}")).view(kind)


def typed(array: NDArray[Any], dtype: dtypes.DType, like: Any) -> Any:
    """A result of the library as that type, in the framework that `like` comes from."""
    if dtype is dtypes.BOOL:
        array = array != 0
    if is_torch(like):
        return _to_torch(array, dtype)
    if dtype is dtypes.BFLOAT16 and dtype.dtype.name != dtype.name:
        array = (array.astype(np.uint32) << np.uint32(16)).view(_BFLOAT16_AS_FLOAT32)
    else:
        array = array.view(dtype.dtype)
    return sys.modules["jax"].numpy.asarray(array) if _is_jax(like) else array


def as_framework_of(like: Any, array: NDArray[Any]) -> Any:
    return sys.modules["torch"].from_numpy(array) if is_torch(like) else array


def overwrite(tensor: Any, values: NDArray[Any], dtype: dtypes.DType) -> None:
    """Does to the caller's array what the kernel did, unless that is one that cannot change."""
    if is_torch(tensor):
        tensor.detach().copy_(typed(values, dtype, tensor).reshape(tensor.shape))
    elif isinstance(tensor, np.ndarray) and tensor.flags.writeable:
        tensor[...] = typed(values, dtype, tensor).reshape(tensor.shape)
