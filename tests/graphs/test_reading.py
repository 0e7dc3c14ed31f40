"""Graphs as people save them, bad graphs, and the limits."""

import gzip
import json
import re
from pathlib import Path

import pytest
from graphs.commands import fingerprint
from graphs.small_graphs import hlo

MEDLEY = Path(__file__).parent / "dumps/medley"

# One graph in each text format.
HLO = hlo(
    "x: f32[2,3] w: f32[3,4]",
    "d = f32[2,4] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
    "y = f32[2,4] tanh(d)",
)
STABLEHLO = """module @m {
  func.func @main(%x: tensor<2x3xf32>, %w: tensor<3x4xf32>) -> tensor<2x4xf32> {
    %d = stablehlo.dot %x, %w : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
    %y = stablehlo.tanh %d : tensor<2x4xf32>
    return %y : tensor<2x4xf32>
  }
}
"""
PROTO_TEXT = """name: "m"
entry_computation_id: 9
computations {
  name: "main"
  instructions { name: "x" opcode: "parameter" id: 1
    shape { element_type: F32 dimensions: [2, 3] } }
  instructions {
    name: "w" opcode: "parameter" id: 2 parameter_number: 1
    shape { element_type: F32 dimensions: [3, 4] }
  }
  instructions {
    name: "d" opcode: "dot" id: 3 operand_ids: 1 operand_ids: 2
    shape { element_type: F32 dimensions: 2 dimensions: 4 }
    dot_dimension_numbers { lhs_contracting_dimensions: 1 rhs_contracting_dimensions: 0 }
    precision_config { operand_precision: DEFAULT }  # not read
  }
  instructions {
    name: "y" opcode: "tanh" id: 4 operand_ids: 3 shape { element_type: F32 dimensions: [2, 4] }
  }
  id: 9 root_id: 4
}
"""
TEXTS = {"hlo": HLO, "stablehlo": STABLEHLO, "proto_text": PROTO_TEXT}
each_text = pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)

OLD_HLO = """HloModule SyncTensorsGraph.5, input_output_alias={ {0}: (0, {}, must-alias) }

ENTRY %main.5 (p0.1: f32[2,3], p1.2: f32[3,4]) -> (f32[2,4]) {
  %p1.2 = f32[3,4]{0,1:T(8,128)} parameter(1), frontend_attributes={neff_input_names="input1"}
  %p0.1 = f32[2,3]{1,0} parameter(0), sharding={devices=[1,1,2]<=[2] last_tile_dim_replicate}
  %dot.3 = f32[2,4]{1,0} dot(f32[2,3]{1,0} %p0.1, /*index=1*/f32[3,4]{0,1} %p1.2),
      lhs_contracting_dims={1}, rhs_contracting_dims={0}, backend_config={"a":["}"]}
  %dead = c64[2] fft(%p0.1), fft_type=FFT, fft_length={2}
  %tanh.4 = f32[2,4]{1,0} tanh(%dot.3), metadata={op_type="aten__tanh" source_line=7}
  ROOT %tuple.5 = (f32[2,4]{1,0}) tuple(f32[2,4]{1,0} %tanh.4)
}
"""

SAVED_AS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank_lines": lambda text: ("\n" + text.replace("\n", " \t\n\n")).encode(),
    "from_a_web_page": lambda text: text.replace("  ", " \u00a0").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def read(trntune, contents):
    (trntune.folder / "graph").write_bytes(contents)
    return fingerprint(trntune, "graph")


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("text", [*TEXTS.values(), OLD_HLO], ids=[*TEXTS, "old_hlo"])
def test_the_same_graph_however_it_is_saved(trntune, text, saved_as):
    assert read(trntune, SAVED_AS[saved_as](text)) == read(trntune, HLO.encode())
    (trntune.folder / "saved").write_bytes(SAVED_AS[saved_as](text))
    assert trntune.json("sim", "saved")["flops"] == trntune.json("sim", "graph")["flops"]


@pytest.mark.parametrize("name", ["located.hlo.txt", "located.stablehlo.mlir"])
def test_a_module_in_a_log(trntune, name):
    module = (MEDLEY / name).read_text()
    log = f"WARNING: no device\nHashes: (5f)\n\n## BEGIN_GRAPH\n{module}\nGraph Hash: 5f\n"
    assert read(trntune, log.encode()) == read(trntune, module.encode())
    second = log.count("\n") + 1 + log[: re.search("^(HloM|m)odule", log, re.M).start()].count("\n")
    assert refusal(trntune, log + log).startswith(f"graph:{second}:1: a second module begins here")


def test_gzipped_protobuf(trntune):
    proto = (MEDLEY / "graph.hlo.pb").read_bytes()
    assert read(trntune, gzip.compress(proto)) == read(trntune, proto)


def refusal(trntune, contents):
    """The first line of the message, after checking that the command left nothing behind."""
    (trntune.folder / "graph").write_bytes(
        contents.encode() if isinstance(contents, str) else contents
    )
    done = trntune("compile", "graph", "-o", "out", "--json", status=1)
    assert list(json.loads(done.stdout)) == ["error"]
    assert [path.name for path in trntune.folder.iterdir()] == ["graph"]
    return done.stderr.splitlines()[0].removeprefix("trntune: error: ")


@pytest.mark.parametrize("command", ["compile", "tune", "run"])
def test_a_missing_file(trntune, tmp_path, command):
    assert re.search(
        "absent.hlo: .*No such file", trntune.fails(command, "absent.hlo", "-o", "out")
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "contents, cause",
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (bytes(range(256)) * 4, "binary but no HloModuleProto"),
        (b"ML\xefR\x0d\x01", "MLIR bytecode"),
        ((MEDLEY / "graph.hlo.pb").read_bytes()[:900], "cut short at byte 900"),
        (b"IR {\n  %0 = f32[] xla::device_data()\n}\n", "XLA_SAVE_TENSORS_FMT=hlo"),
        (b"Dear reader,\n", "expected a graph"),
        (b"\x1b[1m" + HLO.encode(), "colour codes"),
        (HLO.replace("tanh", "ta\0nh").encode(), "control character"),
    ],
    ids=["empty", "blank", "binary", "bytecode", "cut", "lazy_ir", "prose", "colours", "zero_byte"],
)
def test_a_file_that_is_no_graph(trntune, contents, cause):
    assert re.match(f"graph:.*{cause}", refusal(trntune, contents))


@pytest.mark.parametrize("name", ["graph.hlo.txt", "graph.hlo.pb", "generic.stablehlo.mlir"])
def test_a_truncated_dump(trntune, name):
    whole = (MEDLEY / name).read_bytes()
    for size in range(len(whole) // 23, len(whole) - 5, len(whole) // 23):
        assert re.match(r"graph:(\d+:\d+:)? .*cut short", refusal(trntune, whole[:size])), size


@each_text
def test_every_truncation_of_a_small_graph(trntune, text):
    for size in range(1, len(text) - 2, 11):
        assert refusal(trntune, text[:size]).startswith("graph:")


def line_of(text, word):
    return text[: text.index(word)].count("\n") + 1


@each_text
def test_shapes_that_disagree(trntune, text):
    message = refusal(trntune, re.sub(r"3(, ?|x)4", r"5\g<1>4", text))
    assert abs(int(message.split(":")[1]) - line_of(text, "dot")) <= 1
    assert "contracting dimensions disagree: {1} of f32[2,3] and {0} of f32[5,4]" in message


@each_text
def test_an_unknown_opcode(trntune, text):
    message = refusal(trntune, text.replace("tanh", "cholesky"))
    assert abs(int(message.split(":")[1]) - line_of(text, "tanh")) <= 1
    assert "the opcode 'cholesky' is not supported" in message


@pytest.mark.parametrize(
    "line, cause",
    [
        ("f32[2,3] add(x, w)", "shapes disagree: f32[2,3] and f32[3,4]"),
        ("f32[3,2] negate(x)", "declared as f32[3,2], but its operands make it f32[2,3]"),
        ("f32[2,3] add(x, q)", "'q' is not defined above"),
        ("f32[2,3] add(x)", "add takes 2 operands, but has 1"),
        ("f32[2,3] not(x)", "not does not take f32[2,3]"),
        ("f32[7] reshape(x)", "f32[2,3] cannot be reshaped to f32[7]"),
        ("f32[2,3] transpose(x), dimensions={0,0}", "dimension 0 is named twice"),
        ("f32[2,4] slice(x), slice={[0:2],[0:4]}", "[0:4:1] is not within dimension 1"),
        ("f32[2] reduce(x, zero), dimensions={2}, to_apply=add", "has no dimension 2"),
        ("f32[2,3] all-reduce(x), to_apply=subtract", "not supported as a reducer"),
        ("f32[2,3] call(x), to_apply=absent", "'absent' is not in the file"),
        ("f32[2,3] call(x, w), to_apply=main", "nested more than 256 deep"),
        ("f32[2] constant({1, 2, 3})", "these braces hold 3 elements"),
        ("c64[2,3] convert(x)", "the element type 'c64' is not supported"),
        ("f32[<=2,3] negate(x)", "known only at run time"),
        ("f32[4000000000] broadcast(zero), dimensions={}", "is too large"),
        (
            'f32[2,3] custom-call(x), custom_call_target="Mine"',
            "custom call 'Mine' is not supported",
        ),
        (
            'f32[2] custom-call(x), custom_call_target="Top", to_apply=ge',
            "custom call 'Top' is not",
        ),
        ("(u64[2], u32[4]) rng-bit-generator(x), algorithm=rng_philox", "not 'philox'"),
    ],
)
def test_a_bad_instruction(trntune, line, cause):
    text = hlo("x: f32[2,3] w: f32[3,4]", f"y = {line}")
    message = refusal(trntune, text)
    assert message.startswith(f"graph:{line_of(text, 'ROOT y')}:")
    assert cause in message


def test_constants_that_a_dump_left_out_become_parameters(trntune, tmp_path):
    graph = hlo("x: f32[40]", "c = f32[40] constant({...})", "y = f32[40] add(x, c)")
    (tmp_path / "graph").write_text(graph)
    assert "they become its last parameters" in trntune("compile", "graph", "-o", "out").stderr
    assert "def kernel(x, c):" in (tmp_path / "out/kernel.py").read_text()


def nested_calls(depth, width=1):
    """Each computation calls the next `width` times."""
    callees = "f0 {\n x0 = f32[4] parameter(0)\n ROOT y = f32[4] tanh(x0)\n}\n"
    for level in range(1, depth):
        calls = (f" x{i + 1} = f32[4] call(x{i}), to_apply=f{level - 1}\n" for i in range(width))
        callees += f"f{level} {{\n x0 = f32[4] parameter(0)\n{''.join(calls)}}}\n"
    return hlo("x: f32[4]", f"y = f32[4] call(x), to_apply=f{depth - 1}", callees=callees)


def test_calls_nest_256_deep(trntune):
    assert "nested more than 256 deep" in refusal(trntune, nested_calls(257))
    assert read(trntune, nested_calls(256).encode()) == read(trntune, nested_calls(1).encode())


DEEP = 100_000
NESTED = {
    "tuples": hlo(f"x: {'(' * DEEP}f32[]{')' * DEEP}", "y = f32[] constant(1)"),
    "modules": "module {" * DEEP,
    "attributes": STABLEHLO.replace("tanh %d", "tanh %d {a = " + "[" * DEEP),
    "locations": "#a = loc(" + '"f"(' * DEEP,
    "messages": "computations { instructions { shape { " + "tuple_shapes { " * DEEP,
}


@pytest.mark.parametrize("kind", NESTED)
def test_deeper_nesting_is_refused(trntune, kind):
    assert re.match(r"graph:\d+:\d+: nested more than 256 deep", refusal(trntune, NESTED[kind]))


def test_more_than_a_million_nodes_are_refused(trntune):
    lines = (f"x{i + 1}=f32[] sine(x{i})" for i in range(1_000_000))
    assert "more than 1000000 nodes" in refusal(trntune, hlo("x0: f32[]", *lines))


def test_calls_that_multiply_are_refused(trntune):
    assert "more than 1000000 nodes" in refusal(trntune, nested_calls(60, width=2))
