"""Every kind of file that trntune reads, saved as editors, shells and spreadsheets save it."""

import gzip
import json
import lzma
import zipfile

import numpy as np
import pytest

FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be-unmarked": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank-lines": lambda text: ("\n \n" + text.replace("\n", "\n\n")).encode(),
    "no-last-newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-8-sig")),
}

GRAPH = """HloModule sum
ENTRY main {
  a = f32[128,64] parameter(0)
  ROOT b = f32[128,64] add(a, a) // twice
}
"""
STABLEHLO = """module @sum {
  // twice
  func.func public @main(%a: tensor<128x64xf32>) -> tensor<128x64xf32> {
    %0 = stablehlo.add %a, %a : tensor<128x64xf32>
    return %0 : tensor<128x64xf32>
  }
}
"""
TABLE = "tile,order,time_ms\n64,größe,1250.5\n64,rows,\n128,größe,1000\n128,rows,0.875\n"
SAMPLES = "chip\tengine\tinstruction\tdtype\tpartitions\tsize\ttime_ns\n" + "".join(
    f"trn2\tvector\tTENSOR_TENSOR\tfp32\t128\t{64 * n}\t{100 + 70.5 * n}\n" for n in range(1, 25)
)
CONFIG = '{\n"search_algorithm": "exhaustive",\n"max_evals": 3\n}\n'
SPACE = '{\n"params": {"N": [3, 1, 2]},\n"value": "stdout"\n}\n'
LOG = "started\nneuronx-cc compile --framework=XLA graph.hlo --target=trn1\nended\n"
DESIGN = '{\n"version": 1,\n"design": []\n}\n'

# A kind's text, and the command that reads it from the file "saved".
KINDS = {
    "hlo": (GRAPH, "sim saved"),
    "stablehlo": (STABLEHLO, "sim saved"),
    "bir": (None, "sim saved"),
    "table": (TABLE, "tune --table saved --search exhaustive"),
    "samples": (SAMPLES, "fit saved -o out"),
    "config": (CONFIG, "tune --table table.csv --config saved"),
    "space": (SPACE, "tune --space saved -o out --jobs 1 --search exhaustive -- echo {N}"),
    "design": (DESIGN, "sim graph.hlo --design saved"),
    "log": (LOG, "tune --from-log saved -o out --jobs 1 --max-evals 1"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_encodings_and_line_ends_change_nothing(trntune, tmp_path, root, kind):
    text, command = KINDS[kind]
    text = text or (root / "tests/programs/no_edges.json").read_text()

    def result(name, contents):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "graph.hlo").write_text(GRAPH)
        (folder / "table.csv").write_text(TABLE)
        (folder / "saved").write_bytes(contents)
        answer = trntune.json(*command.split(), cwd=folder)
        varying = {"lines", "operators", "findings", "seconds"}
        return {key: answer[key] for key in answer.keys() - varying}

    expected = result("plain", text.encode())
    for name, save in FORMS.items():
        assert result(name, save(text)) == expected, name


def rows(transform, table=TABLE):
    return "".join(transform(i, line) + "\n" for i, line in enumerate(table.splitlines()))


def replay(trntune, contents):
    contents = contents.encode() if isinstance(contents, str) else contents
    (trntune.folder / "t.csv").write_bytes(contents)
    return trntune.json("tune", "--table", "t.csv", "--search", "exhaustive")


SEMICOLONS = TABLE.replace(",", ";")
TABLES = {
    "windows-1252": TABLE.encode("cp1252"),
    "tabs": TABLE.replace(",", "\t"),
    "quoted": rows(lambda _, line: '"' + line.replace(",", '", "') + '"'),
    "decimal-commas": SEMICOLONS.replace(".", ","),
    "thousands-points": SEMICOLONS.replace(".", ",")
    .replace("1250", "1.250")
    .replace("1000", "1.000"),
    "thousands-commas": SEMICOLONS.replace("1250", "1,250").replace("1000", "1,000"),
    "thousands-spaces": SEMICOLONS.replace(".", ",").replace("1250", "1\u00a0250"),
    "no-break-spaces": TABLE.replace("rows", "\u00a0rows\u00a0"),
    "remarks": rows(lambda i, line: line + [",remarks", ",checked", "", ",", ",again"][i]),
    "title": "Sweep of Tuesday, second try\n\n" + TABLE,
    "export-details": "Exported,2026-01-05,\nRows,4,\n,,\n" + TABLE,
    "group-names": "Parameters,,Result\n" + TABLE,
    "separator-line": "sep=;\n" + SEMICOLONS,
    "comments": "# made by hand, twice, with care\n" + TABLE + "# 256,rows,3\n",
    "numpy-header": "# " + TABLE,
    "code-fence": "```csv\n" + TABLE + "```\n",
    "pandas-index": rows(lambda i, line: f"{i - 1 if i else ''},{line}"),
    "empty-margins": ",,,,\n" + rows(lambda _, line: f",{line},") + ",,,,\n",
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_reads_alike_however_it_was_exported(trntune, form):
    result = replay(trntune, TABLES[form])
    assert sorted(filter(None, result["history"])) == [0.875, 1000, 1250.5]
    assert (result["baseline"], result["failed"], result["unit"]) == (1250.5, 1, "ms")
    assert result["params"] == {"tile": 128, "order": "rows"}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le", "utf-16", "utf-32"])
@pytest.mark.parametrize("word", ["größe €", "µ", "the version of the design in the café"])
def test_text_keeps_its_letters(trntune, encoding, word):
    assert replay(trntune, f"a,t\nx,2\n{word},1\n".encode(encoding))["params"] == {"a": word}


def test_a_list_in_a_cell_is_no_decimal(trntune):
    assert replay(trntune, "shape;t\n2,4,8;2\n2,4;1\n")["params"] == {"shape": "2,4"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a;t\n1;12,263\n2;11,500\n", "t.csv:2: the value '12,263'"),
        ("a;t\n1;0.5\n2;0,25\n", "t.csv:3: the value '0,25'"),
        ("a,t\n1,0,5\n2,0,25\n", "t.csv:2: 3 columns, but the header has 2"),
        ("1,2\n3,4\n", "expected a header"),
        ('a,t\n"1,2\n', "t.csv:2: a quote is never closed"),
    ],
)
def test_an_ambiguous_table_is_refused(trntune, tmp_path, table, message):
    (tmp_path / "t.csv").write_text(table)
    assert message in trntune.fails("tune", "--table", "t.csv")


def test_json_may_hold_comments_and_trailing_commas(trntune, tmp_path):
    (tmp_path / "space.json").write_text(
        '// sizes\n{"params": {"N": [3, /* "small", */ 1,],},\n'
        '"unit": "a // b /* \\" ,]", "value": "stdout", // last\n}'
    )
    result = trntune.json("tune", "--space", "space.json", "-o", "out", "--", "echo", "{N}")
    assert (result["history"], result["unit"]) == ([3, 1], 'a // b /* " ,]')


@pytest.mark.parametrize("text", ["[,]", "[1,,]", '{"a": 1 /* open', '{"a": "open'])
def test_broken_json_is_still_refused(trntune, tmp_path, text):
    (tmp_path / "graph.hlo").write_text(GRAPH)
    (tmp_path / "design.json").write_text(text)
    assert "not valid JSON" in trntune.fails("sim", "graph.hlo", "--design", "design.json")


def test_arrays_read_alike_in_any_order_of_bytes_and_elements(trntune, tmp_path):
    (tmp_path / "graph.hlo").write_text(GRAPH)
    array = np.arange(128 * 64, dtype=np.float32).reshape(128, 64)
    for saved in (array.astype(">f4"), np.asfortranarray(array)):
        with gzip.open(tmp_path / "a.npy.gz", "wb") as file:
            np.save(file, saved)
        trntune("run", "graph.hlo", "--input", "a.npy.gz", "-o", "out")
        np.testing.assert_array_equal(np.load(tmp_path / "out/out0.npy"), 2 * array)


def test_the_wrong_kind_of_file_is_named(trntune, tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("sheet.xml", "")
    (tmp_path / "graph.xz").write_bytes(lzma.compress(GRAPH.encode()))
    (tmp_path / "graph.pb").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "zip archive" in trntune.fails("tune", "--table", "book.xlsx")
    assert "compressed with xz" in trntune.fails("sim", "graph.xz")
    assert "git lfs pull" in trntune.fails("sim", "graph.pb")


def test_mistyped_names_get_suggestions(trntune, tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    assert "did you mean 'tune'" in trntune.fails("tuen", status=2)
    assert "did you mean '--target'" in trntune.fails("sim", "x", "--tagret", "trn1", status=2)
    for key in ("max_eval", "MAX_EVALS", "max-evals"):
        (tmp_path / "c.json").write_text(json.dumps({key: 2}))
        message = trntune.fails("tune", "--table", "t.csv", "--config", "c.json")
        assert "did you mean 'max_evals'" in message
    (tmp_path / "s.json").write_text('{"parms": {}}')
    message = trntune.fails("tune", "--space", "s.json", "-o", "out", "--", "true")
    assert "did you mean 'params'" in message
