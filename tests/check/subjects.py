"""Kernels whose keywords choose among right designs, for any value in `CHOICES`."""

SOURCE = """
import nki
import nki.isa as nisa
import nki.language as nl

def sbuf(shape, dtype=nl.float32):
    return nl.ndarray(shape, dtype=dtype, buffer=nl.sbuf)

@nki.jit
def product(left_t, right, STEP=128, GROUP=2, COLUMNS=64, BACKWARDS=False, NARROW=False):
    depth, rows = left_t.shape
    out = nl.ndarray((rows, right.shape[1]), dtype=right.dtype, buffer=nl.shared_hbm)
    for n in range(right.shape[1] // COLUMNS):
        total = sbuf((rows, COLUMNS), right.dtype if NARROW else nl.float32)
        nisa.memset(total, 0.0)
        for group in range(depth // (STEP * GROUP)):
            partial = nl.ndarray((rows, COLUMNS), dtype=nl.float32, buffer=nl.psum)
            for step in range(GROUP):
                k = (group * GROUP + step) * STEP
                k = depth - STEP - k if BACKWARDS else k
                a, b = sbuf((STEP, rows), left_t.dtype), sbuf((STEP, COLUMNS), right.dtype)
                nisa.dma_copy(dst=a, src=left_t[nl.ds(k, STEP), :])
                nisa.dma_copy(dst=b, src=right[nl.ds(k, STEP), nl.ds(n * COLUMNS, COLUMNS)])
                nisa.nc_matmul(dst=partial, stationary=a, moving=b)
            nisa.tensor_tensor(dst=total, data1=total, data2=partial, op=nl.add)
        result = sbuf((rows, COLUMNS), right.dtype)
        nisa.tensor_copy(dst=result, src=total)
        nisa.dma_copy(dst=out[:, nl.ds(n * COLUMNS, COLUMNS)], src=result)
    return out

@nki.jit
def softmax(x, ROWS=32, WIDTH=128, BACKWARDS=False):
    out = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    for i in range(x.shape[0] // ROWS):
        row, weights = sbuf((ROWS, x.shape[1]), x.dtype), sbuf((ROWS, x.shape[1]))
        shift, total, part = sbuf((ROWS, 1)), sbuf((ROWS, 1)), sbuf((ROWS, 1))
        nisa.dma_copy(dst=row, src=x[nl.ds(i * ROWS, ROWS), :])
        nisa.tensor_reduce(dst=shift, op=nl.maximum, data=row, axis=1, negate=True)
        nisa.memset(total, 0.0)
        for j in range(x.shape[1] // WIDTH):
            piece = nl.ds(x.shape[1] - (j + 1) * WIDTH if BACKWARDS else j * WIDTH, WIDTH)
            nisa.activation(dst=weights[:, piece], op=nl.exp, data=row[:, piece], bias=shift)
            nisa.tensor_reduce(dst=part, op=nl.add, data=weights[:, piece], axis=1)
            nisa.tensor_tensor(dst=total, data1=total, data2=part, op=nl.add)
        nisa.reciprocal(dst=total, data=total)
        nisa.tensor_scalar(dst=row, data=weights, op0=nl.multiply, operand0=total)
        nisa.dma_copy(dst=out[nl.ds(i * ROWS, ROWS), :], src=row)
    return out

@nki.jit
def excess(x, y, ROWS=32, WIDTH=128, BACKWARDS=False):
    '''For each row, the sum of relu(x - y) * x.'''
    out = nl.ndarray((x.shape[0], 1), dtype=nl.float32, buffer=nl.shared_hbm)
    for i in range(x.shape[0] // ROWS):
        total, part = sbuf((ROWS, 1)), sbuf((ROWS, 1))
        nisa.memset(total, 0.0)
        for j in range(x.shape[1] // WIDTH):
            start = x.shape[1] - (j + 1) * WIDTH if BACKWARDS else j * WIDTH
            a, b = sbuf((ROWS, WIDTH), x.dtype), sbuf((ROWS, WIDTH), x.dtype)
            gap = sbuf((ROWS, WIDTH))
            nisa.dma_copy(dst=a, src=x[nl.ds(i * ROWS, ROWS), nl.ds(start, WIDTH)])
            nisa.dma_copy(dst=b, src=y[nl.ds(i * ROWS, ROWS), nl.ds(start, WIDTH)])
            nisa.tensor_tensor(dst=gap, data1=a, data2=b, op=nl.subtract)
            nisa.activation(dst=gap, op=nl.relu, data=gap)
            nisa.tensor_tensor(dst=gap, data1=gap, data2=a, op=nl.multiply)
            nisa.tensor_reduce(dst=part, op=nl.add, data=gap, axis=1)
            nisa.tensor_tensor(dst=total, data1=total, data2=part, op=nl.add)
        nisa.dma_copy(dst=out[nl.ds(i * ROWS, ROWS), :], src=total)
    return out

@nki.jit
def pick_rows(table, indices, ROWS=32, WIDTH=64):
    out = nl.ndarray((indices.shape[0], table.shape[1]), dtype=table.dtype, buffer=nl.shared_hbm)
    for i in range(indices.shape[0] // ROWS):
        picks = sbuf((ROWS, 1), indices.dtype)
        nisa.dma_copy(dst=picks, src=indices[nl.ds(i * ROWS, ROWS), :])
        for j in range(table.shape[1] // WIDTH):
            rows = sbuf((ROWS, WIDTH), table.dtype)
            pattern = [[table.shape[1], ROWS], [1, WIDTH]]
            source = table.ap(pattern, offset=j * WIDTH, vector_offset=picks, indirect_dim=0)
            nisa.dma_copy(dst=rows, src=source)
            nisa.dma_copy(dst=out[nl.ds(i * ROWS, ROWS), nl.ds(j * WIDTH, WIDTH)], src=rows)
    return out
"""

# {} stands for a float type.
ARGUMENTS = {
    "product": ["{}[1024,64]", "{}[1024,128]"],
    "softmax": ["{}[128,512]"],
    "excess": ["{}[128,512]", "{}[128,512]"],
    "pick_rows": ["{}[50,128]", "s32[128,1]"],
}
ORDERS = [False, True]
CHOICES = {
    "product": {
        "STEP": [32, 64, 128],
        "GROUP": [1, 2, 4, 8],
        "COLUMNS": [32, 64, 128],
        "BACKWARDS": ORDERS,
        "NARROW": [False, True],
    },
    "softmax": {"ROWS": [32, 64, 128], "WIDTH": [16, 32, 64, 128, 256, 512], "BACKWARDS": ORDERS},
    "excess": {"ROWS": [32, 64, 128], "WIDTH": [16, 32, 64, 128, 256, 512], "BACKWARDS": ORDERS},
    "pick_rows": {"ROWS": [32, 64, 128], "WIDTH": [32, 64, 128]},
}


def arguments(name, dtype):
    return [text.format(dtype) for text in ARGUMENTS[name]]


def call(name, dtype="f32", file="k.py"):
    return [f"{file}::{name}", *(f"--arg={text}" for text in arguments(name, dtype))]
