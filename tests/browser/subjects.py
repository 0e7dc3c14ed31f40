"""Kernels whose reports have something to show."""

import nki
import nki.isa as nisa
import nki.language as nl


def fetch(source):
    tile = nl.ndarray(source.shape, source.dtype)
    nisa.dma_copy(tile, source)  # every load
    return tile


@nki.jit
def shared_helper(weights, rows):
    """Both tensors are loaded at one line, and each has a fault of its own."""
    out = nl.ndarray(rows.shape, rows.dtype, nl.shared_hbm)
    for block in range(rows.shape[0]):
        total = fetch(weights)  # again and again
        for piece in range(0, 64, 16):
            part = fetch(rows[block, :, piece : piece + 16])  # in small pieces
            nisa.tensor_tensor(
                total[:, piece : piece + 16], total[:, piece : piece + 16], part, nl.add
            )
        nisa.dma_copy(out[block], total[:, :64])
    return out


@nki.jit
def mostly_idle(x):
    """The vector engine is busy, and the others briefly and often. Half of `out` is unfilled."""
    out = nl.ndarray((256, 1), x.dtype, nl.shared_hbm)
    wide, speck = nl.zeros((128, 8192), x.dtype), nl.zeros((128, 1), x.dtype)
    for step in range(x.shape[0]):
        nisa.dma_copy(wide[:1, :2048], x[step : step + 1])
        nisa.tensor_tensor(wide, wide, wide, nl.add)
        nisa.activation(speck, nl.copy, wide[:, :1])
    nisa.dma_copy(out[:128], speck)  # the only store
    return out


@nki.jit
def staged(x):
    """A copy of `x` lies in HBM from soon after the launch."""
    out, copy = nl.ndarray(x.shape, x.dtype, nl.shared_hbm), nl.ndarray(x.shape, x.dtype, nl.hbm)
    nisa.dma_copy(copy, fetch(x))
    for _ in range(8):
        nisa.dma_copy(out, fetch(copy))
    return out


@nki.jit
def guarded(x, WIDTH=64):
    assert WIDTH <= 256, f"{WIDTH} will not do"
    assert WIDTH % 32 == 0, f"{WIDTH} will not do"
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    for start in range(0, x.shape[1], WIDTH):
        nisa.dma_copy(out[:, start : start + WIDTH], fetch(x[:, start : start + WIDTH]))
    return out
