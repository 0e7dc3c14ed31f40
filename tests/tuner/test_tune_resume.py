"""The run store: being killed, running again, and running out of room."""

import json
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from tuner.subjects import BOWL, GRID, read, wait_until

RECHECKED = 2  # a resumed run scores its baseline and its best design afresh


def kill_soon(tuner, calls, chance):
    """Before its first child or within the next few, so that it is caught at every kind of work."""
    wanted = len(calls()) + chance.randrange(4)
    wait_until(lambda: len(calls()) >= wanted or tuner.poll() is not None)
    time.sleep(chance.random() * 0.008)
    tuner.kill()
    tuner.communicate()
    assert tuner.returncode in (-signal.SIGKILL, 0)


@pytest.mark.parametrize(("search", "kills"), [("guided", 50), ("mcts", 10), ("greedy", 10)])
def test_a_run_that_is_killed_again_and_again_ends_the_same(space, search, kills):
    space.write(
        f"sleep 0.00$(( ($1 + $2) % 4 * 3 )); {BOWL}", {"X": list(range(60)), "Y": GRID["Y"]}
    )
    flags = ["--search", search, "--max-evals", 8 * kills, "--jobs", 3, "--seed", 7]
    undisturbed = space.tune(*flags)
    shutil.rmtree(space.out)
    (space.folder / "child.sh.calls").unlink()
    chance = random.Random(kills)
    for _ in range(kills):
        kill_soon(space.start(*flags), space.lines, chance)
    assert space.tune(*flags) == undisturbed
    assert len(set(space.lines())) == undisturbed["evaluations"]
    assert len(space.lines()) <= undisturbed["evaluations"] + (3 + RECHECKED) * kills
    assert not list((space.out / "runs" / "1").glob("child-*"))


@pytest.mark.parametrize("search", ["guided", "random"])
def test_a_killed_run_of_a_compiler_ends_the_same(toy, search):
    toy.write(extra=20)
    flags = ["--search", search, "--max-evals", 80, "--jobs", 2]
    undisturbed = toy.tune(*flags)
    children = len(toy.scored())
    shutil.rmtree(toy.out)
    (toy.folder / "trace").write_text("")
    chance, kills = random.Random(1), 15
    for _ in range(kills):
        command = [toy.trntune.path, *map(str, toy.arguments(*flags))]
        tuner = subprocess.Popen(command, cwd=toy.folder, stdout=subprocess.PIPE)
        kill_soon(tuner, toy.trace, chance)
    assert toy.tune(*flags) == undisturbed
    assert len(toy.scored()) <= children + (2 + RECHECKED) * kills


def test_a_store_that_runs_out_of_room_keeps_what_it_has(space):
    space.write(BOWL, {**GRID, "PAD": ["x" * 400]})
    flags = ["--max-evals", 40, "--jobs", 1]
    undisturbed = space.tune(*flags)
    shutil.rmtree(space.out)

    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (46_000, 46_000))

    message = space.trntune.fails(*space.arguments(*flags), preexec_fn=leave_little_room)
    assert "tuning.sqlite" in message
    assert 40 + 2 < len(space.lines()) < 80
    assert space.tune(*flags) == undisturbed
    assert len(space.lines()) == 80 + 1 + RECHECKED


def test_a_child_that_found_the_disk_full_is_tried_again(space):
    script = """
    if [ $1 = 1 ] && mkdir "$0.once"; then LC_ALL=C cat "$0" > /dev/full; else echo $1; fi"""
    space.write(script, {"X": [2, 1]})
    first = space.trntune(*space.arguments("--json"))
    assert "found the disk full" in first.stderr
    assert json.loads(first.stdout)["history"] == [2, None]
    assert space.tune()["history"] == [2, 1]


def test_a_child_that_met_its_limit_is_tried_again_only_under_a_higher_one(space):
    script = 'echo $1 >> "$0.calls"; [ $1 = 1 ] && mkdir "$0.once" && sleep 1000; echo $1'
    space.write(script, {"X": [2, 1]})
    space.tune("--max-evals", 1)
    assert space.tune("--child-timeout", 0.7)["history"] == [2, None]
    assert space.tune("--child-timeout", 0.7)["history"] == [2, None]
    assert space.tune("--child-timeout", 60)["history"] == [2, 1]
    assert space.lines().count("1") == 2


def test_a_store_of_the_first_release_resumes(trntune):
    """The store's value for the second row is not the table's, which shows that it was read."""
    (trntune.folder / "t.csv").write_text("a,t\n1,30\n2,20\n3,10\n")
    (trntune.folder / "out").mkdir()
    store = sqlite3.connect(trntune.folder / "out" / "tuning.sqlite")
    store.executescript(Path(__file__).with_name("store_v1.sql").read_text())
    store.close()
    result = trntune.json("tune", "--table", "t.csv", "-o", "out", "--search", "exhaustive")
    assert result["history"] == [30, 25, 10]


def test_a_rerun_repeats_only_baseline_and_best_whatever_its_search(space):
    first = space.tune("--max-evals", 10)
    assert space.tune("--max-evals", 10) == first
    assert len(space.lines()) == 10 + RECHECKED
    assert space.tune("--max-evals", 20)["history"][:10] == first["history"]
    assert space.tune("--search", "exhaustive")["evaluations"] == 120
    assert len(space.lines()) == 120 + 3 * RECHECKED
    shorter = space.trntune(*space.arguments("--json", "--max-evals", 2))
    assert "reached 10, but past this" in shorter.stderr
    assert json.loads(shorter.stdout)["best"] == 10


def test_a_changed_command_starts_a_new_run_and_keeps_the_old(space):
    first = space.tune("--max-evals", 5)
    space.write(BOWL.replace("+ 10", "+ 20"), GRID)
    changed = space.trntune(*space.arguments("--json", "--max-evals", 5))
    assert "starting a new run" in changed.stderr
    assert json.loads(changed.stdout)["baseline"] == first["baseline"] + 10
    space.write(BOWL, GRID)
    assert space.tune("--max-evals", 5) == first
    assert len(space.lines()) == 10 + RECHECKED


def test_a_change_deep_in_an_input_folder_is_noticed_and_a_cache_is_not(space):
    cost = space.folder / "data/deep/cost"
    cost.parent.mkdir(parents=True)
    cost.write_text("5")
    space.write(f"cat '{cost}'", {"X": [0]}, inputs=["."])
    assert space.tune()["baseline"] == 5
    (cost.parent / "__pycache__").mkdir()
    (cost.parent / "__pycache__/a.pyc").touch()
    assert "new run" not in space.trntune(*space.arguments()).stderr
    cost.write_text("7")
    assert space.tune()["baseline"] == 7


@pytest.mark.parametrize("command", [["sh", "ways/{WAY}.sh"], ["ways/{WAY}.sh"]])
def test_a_change_in_a_script_that_a_parameter_picks_is_noticed(space, command):
    def best(**costs):
        for name, cost in costs.items():
            (space.folder / f"ways/{name}.sh").write_text(f"#!/bin/sh\necho {cost}\n")
            (space.folder / f"ways/{name}.sh").chmod(0o755)
        return space.trntune.json("tune", "--space=space.json", "-o", "out", "--", *command)["best"]

    (space.folder / "ways").mkdir()
    space.write("", {"WAY": ["a", "b"]})
    assert best(a=5, b=3) == 3
    assert best(b=9) == 5


def test_folders_that_outlived_their_store_are_neither_used_nor_removed(toy):
    assert toy.tune("--max-evals", 1)["baseline"] == 1000
    (toy.out / "tuning.sqlite").unlink()
    toy.write(scale=2)
    assert toy.tune("--max-evals", 1)["baseline"] == 2000
    assert read(toy.run / "baseline" / "command_output.json")["metric"] == 1000


def test_a_table_from_a_pipe_is_told_from_another(trntune):
    def baseline(table):
        return trntune.json("tune", "--table", "/dev/stdin", "-o", "out", input=table)["baseline"]

    assert [baseline("a,t\n1,30\n"), baseline("a,t\n1,40\n")] == [30, 40]


def test_a_newer_or_foreign_store_is_refused_and_left_alone(space):
    space.tune("--max-evals", 2)
    path = space.out / "tuning.sqlite"
    store = sqlite3.connect(path)
    store.execute("PRAGMA user_version = 2")
    store.close()
    assert "version 2 is newer" in space.trntune.fails(*space.arguments())
    path.write_text("not a database, but someone's notes")
    assert "tuning.sqlite: file is not a database" in space.trntune.fails(*space.arguments())
    assert path.read_text().endswith("notes")


def cost_file_script(space):
    """The costs are in a file that the tuner knows nothing of."""
    space.write('echo $1 >> "$0.calls"; sed -n "$1p" "$0.costs"', {"X": [1, 2, 3]})
    return space.folder / "child.sh.costs"


@pytest.mark.parametrize("costs", [[101, 50, 70], [100, 90, 70]], ids=["baseline", "winner"])
def test_a_change_that_no_fingerprint_covers_is_noticed(space, costs):
    file = cost_file_script(space)
    file.write_text("100\n50\n70\n")
    assert space.tune("--search", "exhaustive")["best"] == 50
    file.write_text("".join(f"{cost}\n" for cost in costs))
    again = space.trntune(*space.arguments("--json", "--search", "exhaustive"))
    assert again.stderr.count("starting a new run") == 1
    assert json.loads(again.stdout)["history"] == costs
    assert "new run" not in space.trntune(*space.arguments()).stderr


def test_a_baseline_that_fails_for_now_costs_no_stored_score(space):
    file = cost_file_script(space)
    file.write_text("100\n50\n70\n")
    first = space.tune()
    file.rename(file.with_suffix(".away"))
    assert "the baseline failed" in space.trntune.fails(*space.arguments())
    file.with_suffix(".away").rename(file)
    assert space.tune() == first
    assert space.lines().count("3") == 1


def test_noise_is_not_taken_for_a_change_nor_a_change_for_noise(space):
    script = """echo $1 >> "$0.calls"; n=$(wc -l < "$0.calls")
    echo $(( $1 * $(cat "$0.scale") + n * n * 7 % 11 ))"""
    space.write(script, {"X": [3, 2, 4]})
    (space.folder / "child.sh.scale").write_text("100")
    first = space.tune("--jobs", 1)
    for _ in range(4):
        assert space.tune("--jobs", 1) == first
    (space.folder / "child.sh.scale").write_text("150")
    assert space.tune("--jobs", 1)["best"] >= 300


def test_what_only_a_losing_design_depends_on_is_noticed(space, monkeypatch):
    script = """[ $1 = 3 ] || { echo $(( 10 - $1 )); exit; }
    printf 'file %s\\nvariable EXTRA\\n' "$0.cost" >> "$TRNTUNE_DEPENDENCIES"
    echo $(( $(cat "$0.cost") - ${EXTRA:-0} ))"""
    space.write(script, {"X": [1, 2, 3]})
    (space.folder / "child.sh.cost").write_text("20")
    assert space.tune()["best"] == 8
    (space.folder / "child.sh.cost").write_text("15")
    assert "child.sh.cost has changed" in space.trntune(*space.arguments()).stderr
    monkeypatch.setenv("EXTRA", "10")
    assert space.tune()["best"] == 5


def test_the_store_needs_no_shared_memory(space):
    """Bytes 18 and 19 of an SQLite file are 2 in WAL mode, which two hosts cannot share."""
    space.write('od -An -j18 -N2 -tu1 ../../../tuning.sqlite >> "$0.calls"; echo 1', {"X": [1]})
    space.tune()
    assert [line.split() for line in space.lines()] == [["1", "1"]]
