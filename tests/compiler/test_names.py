"""Names are for people: no tensor, scope or file name changes a prediction."""

import re

import pytest

LAYER = """
  {n}up = bf16[1024,2048] dot({x}, w{i}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}{m}
  {n}act = bf16[1024,2048] tanh({n}up){m}
  {n}down = bf16[1024,1024] dot({n}act, v{i}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}{m}
  {n}out = bf16[1024,1024] add({n}down, {x}){m}"""  # noqa: E501


def model(prefix_of, metadata_of, layers=4):
    text, x = "HloModule m\nENTRY main {\n  x = bf16[1024,1024] parameter(0)", "x"
    for i in range(layers):
        text += f"\n  w{i} = bf16[1024,2048] parameter({2 * i + 1})"
        text += f"\n  v{i} = bf16[2048,1024] parameter({2 * i + 2})"
        text += LAYER.format(n=prefix_of(i), x=x, i=i, m=metadata_of(i))
        x = f"{prefix_of(i)}out"
    return f"{text}\n  ROOT y = bf16[1024,1024] negate({x})\n}}\n"


def metadata(scope, line):
    return f', metadata={{op_name="{scope}/op" source_file="model.py" source_line={line}}}'


@pytest.mark.parametrize("target", ["trn1", "trn2"])
def test_a_graph_takes_as_long_whatever_it_is_called(trntune, tmp_path, target):
    spellings = {
        "bare.hlo": model(lambda i: f"l{i}_", lambda i: ""),
        "one_function.hlo": model(lambda i: f"l{i}_", lambda i: metadata("block", 7)),
        "own_names.hlo": model(lambda i: "zyxw"[i], lambda i: metadata(f"layer{i}", 7 + i)),
    }
    answers = []
    for name, text in spellings.items():
        (tmp_path / name).write_text(text)
        answer = trntune.json("sim", name, "--target", target)
        answers.append((answer["latency_ns"], answer["instructions"]))
    assert len(set(answers)) == 1, answers


def test_a_kernel_takes_as_long_whatever_its_variables_are_called(trntune, tmp_path, root):
    source = (root / "examples/kernels/softmax.py").read_text()
    variables = set(re.findall(r"^\s+(\w+) = nl\.ndarray", source, re.M))
    assert len(variables) > 2
    renamed = re.sub(rf"(?<![.\w])({'|'.join(variables)})\b(?!=)", r"other_\1", source)
    (tmp_path / "first.py").write_text(source)
    (tmp_path / "second.py").write_text("\n\n" + renamed)
    first, second = (
        trntune.json("sim", f"{name}.py::softmax", "--arg", "f32[2048,512]")["latency_ns"]
        for name in ("first", "second")
    )
    assert first == second


def test_stripping_the_names_of_real_graphs_changes_nothing(trntune, tmp_path, shared):
    for name in "transformer_block_bf16", "gqa_attention_bf16", "conv2d_f32":
        text = (shared / "data/graphs" / name / "graph.hlo.txt").read_text()
        alike = re.sub(r"metadata=\{[^}]*\}", metadata("same", 1)[2:], text)
        stripped = re.sub(r", metadata=\{[^}]*\}", "", text)
        times = set()
        for spelling in text, alike, stripped:
            (tmp_path / "graph.hlo").write_text(spelling)
            times.add(trntune.json("sim", "graph.hlo")["latency_ns"])
        assert len(times) == 1, name
