"""Each opcode's values against NumPy, through `trntune run` on a one-instruction program."""

import json
import math

import numpy as np
import pytest

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def access(name, array, **extra):
    steps = [math.prod(array.shape[i + 1 :]) for i in range(array.ndim)]
    pairs = [list(pair) for pair in zip(steps, array.shape, strict=True)]
    return {"kind": "physical_ap", "memref": name, "offset": 0, "ap": pairs, **extra}


def allocation(name, array, dtype=None, **role):
    dims = [array.shape[0], array[0].nbytes]
    return {
        "name": f"{name}_set",
        "dtype": dtype or array.dtype.name,
        "tensor_shape": list(array.shape),
        "memorylocations": [{"name": name, "type": "SB", "dims": dims}],
        **role,
    }


def run_functions(trntune, functions, arrays, status=0):
    folder = trntune.folder
    (folder / "p.json").write_text(json.dumps({"arch": "core_v4", "functions": functions}))
    flags = []
    for i, array in enumerate(arrays):
        np.save(folder / f"in{i}.npy", array)
        flags += ["--input", f"in{i}.npy"]
    done = trntune("run", "p.json", *flags, "-o", "out", status=status)
    return done.stderr if status else [np.load(path) for path in sorted(folder.glob("out/*.npy"))]


def function_of(instructions, allocations, **extra):
    return {"allocations": allocations, "blocks": [{"instructions": instructions}], **extra}


def check(trntune, opcode, ins, *expected, **fields):
    """Inputs and results are tiles without addresses, so that no DMA is needed."""
    arrays = [value for value in ins if isinstance(value, np.ndarray)]
    names = iter(range(len(arrays)))
    operands = [
        access(f"in{next(names)}", value)
        if isinstance(value, np.ndarray)
        else {"kind": "imm_value", "value": value}
        for value in ins
    ]
    outs = [access(f"out{i}", array) for i, array in enumerate(expected)]
    allocations = [allocation(f"in{i}", array, parameter=i + 1) for i, array in enumerate(arrays)]
    allocations += [allocation(f"out{i}", array, result=i + 1) for i, array in enumerate(expected)]
    instruction = {"opcode": opcode, "ins": operands, "outs": outs, **fields}
    results = run_functions(trntune, [function_of([instruction], allocations)], arrays)
    for result, wanted in zip(results, expected, strict=True):
        assert result.dtype == wanted.dtype
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(result, wanted, rtol=2e-5, atol=2e-5)
        else:
            np.testing.assert_array_equal(result, wanted)


def f32(values):
    return np.asarray(values, np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def slope(function):
    return lambda x: (function(x + 1e-6) - function(x - 1e-6)) / 2e-6


ACTIVATIONS = {
    "Relu": lambda x: np.maximum(x, 0),
    "Prelu": lambda x: np.where(x < 0, x / 4, x),
    "Exp": np.exp,
    "Tanh": np.tanh,
    "Sigmoid": sigmoid,
    "Silu": lambda x: x * sigmoid(x),
    "Gelu": gelu,
    "Gelu_apprx_tanh": lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    "Derivative_Gelu": slope(gelu),
    "Derivative_silu": slope(lambda x: x * sigmoid(x)),
    "Derivative_Erf": slope(np.vectorize(math.erf)),
    "Derivative_Gelu_apprx_sigmoid": slope(lambda x: x * sigmoid(1.702 * x)),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Sign": np.sign,
}


@pytest.mark.parametrize("func", ACTIVATIONS)
def test_activation_with_scale_bias_and_sum(trntune, func):
    data, bias = normal(5, 7), normal(5, 1)
    result = ACTIVATIONS[func](data.astype(np.float64) / 2 + bias)
    sums = f32(result.sum(1, keepdims=True))
    fields = {"func": func, "alpha": 0.25, "reduce_op": "add"}
    check(trntune, "Activation", [data, bias, 0.5], f32(result), sums, **fields)


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("add", np.add),
        ("mult", np.multiply),
        ("divide", lambda a, b: (a.astype(np.float64) / b).astype(np.int32)),
        ("mod", np.fmod),
        ("min", np.minimum),
        ("is_ge", lambda a, b: (a >= b).astype(np.int32)),
        ("bitwise_xor", np.bitwise_xor),
    ],
)
def test_integers_are_exact_and_wrap_on_gpsimd(trntune, op, function):
    a, b = RANDOM.integers(-(2**31), 2**31, (2, 4, 9), dtype=np.int32)
    check(trntune, "TensorTensor", [a, b], function(a, b), op=op, engine="Pool")


def test_other_integer_arithmetic_goes_through_float32(trntune):
    a, b = np.int32([[2**24 + 1, 2**31 - 1, 70001]]), np.int32([[2**24, 1000, 30001]])
    check(trntune, "TensorTensor", [a, b], np.int32([[2**25, 2**31 - 1, 100002]]), op="add")
    check(trntune, "TensorTensor", [a, b], np.int32([[1, 0, 0]]), op="is_equal")
    product = np.int32([[2**31 - 1, 2**31 - 1, 2100099968]])
    check(trntune, "TensorScalarPtr", [a, 30001], product, op0="mult", engine="Pool")
    check(trntune, "TensorCopy", [a], a)
    check(trntune, "TensorCopy", [a], np.uint32([[2**24, 2**31, 70001]]))
    small = np.int8([[100, -100]])
    check(trntune, "TensorTensor", [small, small], np.int8([[127, -128]]), op="add", engine="Pool")


def test_bitwise_operators_see_the_bits_of_floats(trntune):
    data = normal(3, 4)
    check(trntune, "TensorScalarPtr", [data, 2**31 - 1], np.abs(data), op0="bitwise_and")
    words = data.view(np.int32)
    fields = {"op0": "logical_shift_right", "op1": "bitwise_and"}
    check(trntune, "TensorScalarPtr", [words, 23, 511], words >> 23 & 511, **fields)


def test_tensor_scalar_in_its_modes(trntune):
    a, b, column = normal(4, 6), normal(4, 6), normal(4, 1)
    ops = {"op0": "subtract", "op1": "mult"}
    check(trntune, "TensorScalarPtr", [a, column, 3], (column - a) * 3, reverse0=True, **ops)
    check(trntune, "TensorScalarPtr", [a, 1, b], (a - 1) * b, is_scalar_tensor_tensor=True, **ops)
    state, scanned = column[:, 0], np.empty_like(a)
    for i in range(a.shape[1]):
        state = scanned[:, i] = (a[:, i] - state) * b[:, i]
    check(trntune, "TensorScalarPtr", [a, column, b], scanned, is_tensor_tensor_scan=True, **ops)
    running = {"op0": "mult", "reduce_op": "add", "acc": "LoadAccumulate"}
    check(trntune, "TensorScalarCache", [a, 2, column], column + (2 * a).cumsum(1), **running)


def test_reductions(trntune):
    data = normal(6, 3, 5)
    check(trntune, "TensorReduce", [data], -data.max(2), op="max", axis="X", negate=True)
    check(trntune, "TensorReduce", [data], data.sum((1, 2))[:, None], op="add", axis="XY")
    check(trntune, "TensorReduce", [data], data.prod(0, keepdims=True), op="mult", axis="C")
    check(trntune, "TensorReduce", [data], data.mean(0, keepdims=True), op="average", axis="C")


def test_matmuls_and_transposes(trntune):
    moving, stationary = normal(19, 70), normal(19, 9)
    check(trntune, "Matmult", [moving, stationary], stationary.T @ moving, accumulation_flag=1)
    check(trntune, "Matmult", [moving], moving.T, is_transpose=True)
    pairs = [normal(8, 2, 5), normal(8, 2, 3)]
    product = np.einsum("krn,krm->mn", *pairs)
    check(trntune, "Matmult", pairs, product, accumulation_flag=1, perf_mode="DoubleRow")
    cube, blocks = normal(4, 3, 5), normal(64, 96)
    check(trntune, "DMACopy", [cube], cube.transpose(2, 1, 0), mode="Transpose")
    swapped = blocks.reshape(2, 32, 3, 32).transpose(0, 3, 2, 1).reshape(64, 96)
    check(trntune, "StreamTranspose", [blocks], swapped)


def test_adding_to_psum_that_nothing_started_gives_nan(trntune):
    ones = np.ones((2, 2), np.float32)
    check(trntune, "Matmult", [ones, ones], ones * np.nan, accumulation_flag=4)


def test_selects_and_iota(trntune):
    data, mask = normal(4, 6), RANDOM.integers(0, 2, (4, 6), dtype=np.uint8)
    rows, columns = np.mgrid[:4, :6].astype(np.int32)
    iota = {"pattern": [[10, 2], [1, 3]], "channel_multiplier": 100}
    check(trntune, "Iota", [7], 7 + 100 * rows + columns // 3 * 10 + columns % 3, **iota)
    causal = {"pattern": [[-1, 6]], "channel_multiplier": 1, "compare_op": "is_ge"}
    masked = np.where(rows >= columns, data, -np.inf)
    check(trntune, "TensorScalarAffineSelect", [data, 0, "-inf"], masked, **causal)
    check(trntune, "Select", [mask, data, 2], np.where(mask, 2, data), reverse_pred=True)
    check(trntune, "CopyPredicated", [data, mask], np.where(mask, data, np.nan))
    low = f32(rows[:, :1]) + 10
    kept = np.where((columns >= rows) & (columns < 4), data, -9)
    ops = {"op0": "is_ge", "op1": "is_lt", "reduce_op": "max"}
    check(trntune, "RangeSelect", [data, low, 14, 10, -9], kept, kept.max(1)[:, None], **ops)


def test_statistics(trntune):
    data = normal(3, 11)
    halves = [data[:, 0::2], data[:, 1::2]]
    triples = [(np.full(3, h.shape[1]), h.mean(1), h.var(1) * h.shape[1]) for h in halves]
    stats = f32(np.stack([column for triple in triples for column in triple], 1))
    check(trntune, "BNStats", [data], stats)
    check(trntune, "BNStatsAggregate", [stats], np.stack([data.mean(1), data.var(1)], 1))


def test_top_eight(trntune):
    data = f32([[1, 2, 3, 4, 8, 8, 8, 8, 8, 8, 8]])
    values = f32([[3, 8, 8, 8, 8, 8, 8, 8]])
    check(trntune, "Max", [data], f32([[8] * 7 + [4]]))
    check(trntune, "MaxIndex", [data, values], np.uint16([[2, 4, 5, 6, 7, 8, 9, 10]]))
    replaced, places = f32([[1, 2, 0, 4] + [0] * 7]), np.uint32([[2, 10, 9, 8, 7, 6, 5, 4]])
    check(trntune, "MaxIndexAndMatchReplace", [data, values, 0], replaced, places)


def test_gathers_and_shuffles(trntune):
    data, indices = normal(32, 8), RANDOM.integers(0, 4, (32, 2), dtype=np.uint16)
    check(trntune, "Gather", [data, indices], np.take_along_axis(data, indices, 1))
    groups = [slice(0, 16), slice(16, 32)]
    gathered = [data[g][:, indices[g].T.reshape(-1, 1) + np.arange(2)] for g in groups]
    check(trntune, "IndirectCopy", [data, indices], np.concatenate(gathered), number=2)
    check(trntune, "StreamShuffle", [data], data[::-1], list=list(range(31, -1, -1)))
    flags = np.int32([[0, 1, 1, 0, 1]])
    check(trntune, "NonzeroWithCount", [flags, 16, -1], np.int32([[17, 18, 20, -1, -1, 3]]))
    bounds = np.int32([[[0, 0, 2, 4], [2, 2, 3, -1]]])
    check(trntune, "GetSequenceBounds", [np.int32([[1, 1, 2, 0]])], bounds)


def test_one_input_is_given_to_every_rank(trntune):
    data, ranks = normal(4, 6), {"replica_groups": [[0, 1]], "op": "add"}
    check(trntune, "CollectiveCompute", [data], 2 * data[:2], kind="ReduceScatter", **ranks)
    joined = np.tile(data, (1, 2))
    check(trntune, "CollectiveCompute", [data], joined, kind="AllGather", number=1, **ranks)


def test_microscaling_multiplies_what_it_quantised(trntune):
    data = f32(RANDOM.integers(-7, 8, (64, 24)) * 2.0 ** (np.arange(64)[:, None] // 8))
    packed, scales = np.empty((64, 6), np.uint32), np.empty((64, 6), np.uint8)
    product = np.einsum("kmq,knq->mn", *[data.reshape(64, 6, 4)] * 2)
    q, s, out = access("q", packed), access("s", scales), access("out", product)
    instructions = [
        {"opcode": "QuantizeMx", "ins": [access("in", data)], "outs": [q, s]},
        {"opcode": "MatmultMx", "ins": [q, q, s, s], "outs": [out], "accumulation_flag": 1},
    ]
    tiles = [allocation("in", data, parameter=1), allocation("out", product, result=1)]
    tiles += [allocation("q", packed, "float8_e4m3fn_x4"), allocation("s", scales)]
    [result] = run_functions(trntune, [function_of(instructions, tiles)], [data])
    np.testing.assert_array_equal(result, product)


def test_indices_out_of_range_are_an_error_unless_skipped(trntune):
    table, indices, rows = normal(5, 3), np.int32([[4], [9], [0]]), normal(3, 3)
    source = access("table", table, ap=[[0, 3], [1, 3]], index_kind=2, index_step=3)
    gather = {"opcode": "DMACopy", "ins": [source], "outs": [access("rows", rows)]}
    gather["indirection_ins"] = [access("indices", indices)]
    tiles = [allocation("table", table, parameter=1), allocation("indices", indices, parameter=2)]
    functions = [function_of([gather], [*tiles, allocation("rows", rows, parameter=3, result=1)])]
    arrays = [table, indices, rows]
    assert "the index 9 is outside 'table'" in run_functions(trntune, functions, arrays, status=1)
    gather["skip_out_of_bounds"] = True
    [result] = run_functions(trntune, functions, arrays)
    np.testing.assert_array_equal(result, [table[4], rows[1], table[0]])


def test_two_cores_exchange_tiles(trntune):
    arrays = [normal(2, 3), normal(2, 3)]
    functions = []
    for core, array in enumerate(arrays):
        swap = {"opcode": "CollectiveCompute", "kind": "SendRecv", "is_local": True}
        swap |= {"number": 1 - core, "ins": [access("t", array)], "outs": [access("t", array)]}
        tile = allocation("t", array, parameter=core + 1, result=core + 1)
        functions.append(function_of([{"opcode": "CoreBarrier"}, swap], [tile], core=core))
    np.testing.assert_array_equal(run_functions(trntune, functions, arrays), arrays[::-1])


@pytest.mark.parametrize(
    "save",
    [np.asfortranarray, lambda a: a.astype(">f4"), np.float64, np.float16, np.int64],
    ids=["column-major", "big-endian", "float64", "float16", "int64"],
)
def test_arrays_as_people_save_them(trntune, root, save):
    x = f32(RANDOM.integers(-9, 9, (128, 64)))
    np.save(trntune.folder / "x.npy", save(x))
    trntune("run", root / "tests/programs/no_edges.json", "--input", "x.npy", "-o", ".")
    np.testing.assert_array_equal(np.load(trntune.folder / "out0.npy"), x + x * x)


@pytest.mark.parametrize(
    ("array", "cut", "message"),
    [
        (normal(64, 128), 0, "input 1 is f32[64,128], but the parameter 'x' is f32[128,64]"),
        (normal(128, 64), 8, "x.npy: the file is cut off"),
        (np.zeros(3, complex), 0, "x.npy: elements of type '<c16'"),
    ],
)
def test_bad_arrays_are_refused(trntune, root, array, cut, message):
    path = trntune.folder / "x.npy"
    np.save(path, array)
    path.write_bytes(path.read_bytes()[: -cut or None])
    program = root / "tests/programs/no_edges.json"
    assert message in trntune.fails("run", program, "--input", "x.npy", "-o", "out")
    assert not (trntune.folder / "out/out0.npy").exists()


def copy_to_float32(trntune, array, dtype, size, status=0):
    """Gives `array` to a parameter of that dtype and element size."""
    tile, wide = np.zeros(array.shape, f"u{size}"), np.zeros(array.shape, np.float32)
    copy = {"opcode": "TensorCopy", "ins": [access("x", tile)], "outs": [access("y", wide)]}
    tiles = [allocation("x", tile, dtype, parameter=1), allocation("y", wide, result=1)]
    return run_functions(trntune, [function_of([copy], tiles)], [array], status)


BFLOAT16_BITS = np.uint16([[0x3F80, 0x4040]])


@pytest.mark.parametrize(
    ("array", "dtype", "size"),
    [
        (BFLOAT16_BITS, "bfloat16", 2),
        (BFLOAT16_BITS.view("V2"), "bfloat16", 2),
        (np.float16([[1, 3]]), "bfloat16", 2),
        (np.uint8([[0x38, 0x44]]).view("V1"), "float8e4", 1),
        (np.int64([[1, 3]]), "int32", 4),
        (np.float64([[1, 3]]), "uint8", 1),
        (np.int16([[1, 3]]), "int32", 4),
    ],
)
def test_an_array_is_taken_at_the_values_meant(trntune, array, dtype, size):
    np.testing.assert_array_equal(copy_to_float32(trntune, array, dtype, size), [[[1, 3]]])


@pytest.mark.parametrize(
    ("array", "dtype", "size", "message"),
    [
        (BFLOAT16_BITS.view(np.int16), "bfloat16", 2, "Save bits as uint16, or values as float32"),
        (BFLOAT16_BITS.view("V2"), "float16", 2, "Convert it to float16"),
        (BFLOAT16_BITS, "float32", 4, "may hold the bits of another type"),
        (np.uint8([[0, 0x7E]]).view("V1"), "float8e4", 1, "element 1 is over 240"),
        (np.uint8([[0, 1]]).view("V1"), "float8e5", 1, "Save bits as uint8"),
        (np.int64([[1, 2**40]]), "int32", 4, "cannot hold element 1, 1099511627776"),
        (np.int64([[-1, 0]]), "uint64", 8, "cannot hold element 0, -1"),
        (np.float32([[1, 2.5]]), "int32", 4, "cannot hold element 1, 2.5"),
        (np.float32([[np.nan, 0]]), "int8", 1, "cannot hold element 0, nan"),
        (np.float32([[1e5, 0]]), "float16", 2, "cannot hold element 0, 100000"),
    ],
)
def test_an_array_that_would_be_misread_is_refused(trntune, array, dtype, size, message):
    assert message in copy_to_float32(trntune, array, dtype, size, status=1)
