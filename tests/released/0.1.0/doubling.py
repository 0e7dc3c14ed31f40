import nki
import nki.isa as nisa
import nki.language as nl


@nki.jit
def double(x, TILE=64):
    y = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    for start in range(0, x.shape[1], TILE):
        tile = nl.ndarray((128, TILE), dtype=x.dtype, buffer=nl.sbuf)
        nisa.dma_copy(dst=tile, src=x[:, start : start + TILE])
        nisa.tensor_tensor(dst=tile, data1=tile, data2=tile, op=nl.add)
        nisa.dma_copy(dst=y[:, start : start + TILE], src=tile)
    return y
