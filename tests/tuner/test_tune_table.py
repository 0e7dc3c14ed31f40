"""`tune --table`: replaying a search on measured results."""

import gzip

import pytest
from tuner.subjects import SEARCHES

TABLE = "tile,order,time_ms\n16,mn,12.263\n32,mn,1.5\n32,nm,\n64,nm,0.25\n"


def tune(trntune, content, *flags):
    (trntune.folder / "t.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return trntune.json("tune", "--table", "t.csv", *flags)


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        gzip.compress(TABLE.encode()),
        TABLE.replace("\n", "\r\n").encode("utf-16"),
        "Timings\n\n" + TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t").replace("64", "64.0") + "\n\n",
        TABLE.replace("mn", '"mn"').replace("nm,\n", "nm,NaN\n"),
    ],
)
def test_a_table_is_read_however_it_was_saved(trntune, content):
    result = tune(trntune, content, "--search", "exhaustive")
    assert result["history"] == [12.263, 1.5, None, 0.25]
    assert (result["params"], result["unit"]) == ({"tile": 64, "order": "nm"}, "ms")
    assert [path.name for path in trntune.folder.iterdir()] == ["t.csv"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,t\n", "has no rows"),
        ("1,2\n3,4\n", "t.csv:1: expected a header"),
        (TABLE + "8,mn\n", "t.csv:6: 2 columns, but the header has 3"),
        (TABLE + "8,mn,fast\n", "t.csv:6: the value 'fast' is not a plain number"),
        (TABLE + "16,mn,3\n", "t.csv:6: an earlier row has the same parameters"),
        ("a,t\n1,\n2,3\n", "the baseline, which is the first row, has no value"),
    ],
)
def test_a_bad_table_is_refused(trntune, content, message):
    (trntune.folder / "t.csv").write_text(content)
    assert message in trntune.fails("tune", "--table", "t.csv")


@pytest.mark.parametrize("search", SEARCHES)
def test_a_search_sees_only_rows_that_exist_and_each_once(trntune, search):
    rows = [(a, b, c) for a in range(8) for b in range(8) for c in range(5) if (a + b * c) % 3 != 1]
    table = "a,b,c,t\n" + "".join(f"{a},{b},{c},{999 - i}\n" for i, (a, b, c) in enumerate(rows))
    history = tune(trntune, table, "--search", search, "--max-evals", 1000)["history"]
    assert None not in history
    assert len(set(history)) == len(history)
    if search not in ["sequential", "downsampled"]:
        assert len(history) == len(rows)


def test_guided_beats_random_on_a_measured_table(trntune, shared):
    table = shared / "data" / "spaces" / "gemm_rtx3090.csv.gz"

    def total(search):
        flags = ["--table", table, "--search", search, "--max-evals", 60]
        return sum(trntune.json("tune", *flags, "--seed", seed)["best"] for seed in range(4))

    assert total("guided") < 0.93 * total("random")


def test_a_tables_nanoseconds_are_not_called_predicted(trntune):
    (trntune.folder / "t.csv").write_text("tile,time_ns\n1,900\n2,700\n")
    assert trntune("tune", "--table", "t.csv").stdout.splitlines()[0].split()[1:] == ["900", "ns"]


@pytest.mark.parametrize(
    "table",
    [
        "tile,time_ms,gflops\n8,4,2\n16,2,4\n32,8,1\n",
        "tile,Latency (us),stddev_us\n8,4,0.3\n16,2,0.9\n32,8,0.1\n",
        "runtime,tile\n4,8\n2,16\n8,32\n",
        "tile,GB/s,meanMs,min_ms,compile_s\n8,2,4,1,3\n16,4,2,2,9\n32,1,8,7,1\n",
        "tile,time_ms,note,power\n8,4,slow,3\n16,2,,9\n32,8,,1\n",
        "tile,time_ms\n8,4\n16,2\n32,8\nTotal,14\nMin,2\n,1\n",
        ",tile,time_ms\n0,8,4\n1,16,2\n2,32,8\nTotal,56,14\n",
        "tile;time_ns;std\n8;4;0,5\n16;2;1.000\n32;8;1\n",
    ],
)
def test_the_time_is_tuned_wherever_it_stands(trntune, table):
    result = tune(trntune, table, "--search", "exhaustive")
    assert (result["params"], result["history"]) == ({"tile": 16}, [4, 2, 8])


@pytest.mark.parametrize(
    ("table", "params"),
    [
        ("a,ms,b,tflops\n1,4,1,2\n1,2,2,4\n", {"a": 1, "b": 2}),
        ("S,tile_s,t\n1,1,4\n2,2,2\n", {"S": 2, "tile_s": 2}),
        ("op,time\nsum,4\nmax,2\n", {"op": "max"}),
        ("delay_ms,rate,value\n1,1,4\n2,2,2\n", {"delay_ms": 2, "rate": 2}),
        ("size;time\n512;4,5\n2.048;2\n", {"size": 2048}),
    ],
)
def test_parameters_are_told_from_measurements(trntune, table, params):
    assert tune(trntune, table, "--search", "exhaustive")["params"] == params


def test_an_unclear_column_or_direction_is_asked_for(trntune):
    table = "tile,fwd_ms,bwd_ms,tflops\n1,4,1,2\n2,1,4,3\n3,5,5,9\n"
    assert tune(trntune, table, "--minimize", "fwd_ms")["params"] == {"tile": 2}
    assert tune(trntune, table, "--maximize", "tflops")["params"] == {"tile": 3}
    assert "--minimize COLUMN" in trntune.fails("tune", "--table", "t.csv")
    assert "fwd_ms" in trntune.fails("tune", "--table", "t.csv", "--minimize=fw_ms", status=2)
    (trntune.folder / "t.csv").write_text("tile,tokens_per_s\n1,2\n2,3\n")
    assert "--maximize COLUMN" in trntune.fails("tune", "--table", "t.csv")
    (trntune.folder / "t.csv").write_text("tile;time\n1;980\n2;1.250\n")
    assert "t.csv:3: the point in '1.250'" in trntune.fails("tune", "--table", "t.csv")
