"""A first draft of x * sigmoid(x) * gain, which is right but slow.

trntune tune swish_draft.py::swish --arg 'f32[4096,2048]' --arg 'f32[128,2048]' -o out
"""

import nki
import nki.language as nl


@nki.jit
def swish(x, gain):
    result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    for i in range(x.shape[0] // 128):
        for j in range(x.shape[1] // 128):
            rows, columns = nl.ds(i * 128, 128), nl.ds(j * 128, 128)
            tile = nl.load(x[rows, columns])
            gains = nl.load(gain[:, columns])
            power = nl.exp(nl.multiply(tile, -1.0))
            swished = nl.multiply(tile, nl.reciprocal(nl.add(power, 1.0)))
            nl.store(result[rows, columns], nl.multiply(swished, gains))
    return result
