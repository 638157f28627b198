"""Steps, and the tables of --every."""

import csv
import re
import subprocess

from harness import BUILD, SCENARIOS, VALIDATION, kerf, profile, running, scenario


def calls_per_step(kind):
    return {row["name"]: row["calls_per_step"] for row in kind["kernels"]}


def test_steps_are_found_and_the_prompt_is_apart():
    run = scenario("vk_tokens", 100, "plain")
    assert run.report["steps"] == 101
    assert run.kinds() == {"step (kind 1)": ("sequence", 1), "step (kind 2)": ("sequence", 100)}
    tokens = next(kind for kind in run.report["step_kinds"] if kind["steps"] == 100)
    assert calls_per_step(tokens) == {"norm": 3, "mat_vec": 3, "sample": 0.1}
    total = run.rows("kernels", "total_ns")["mat_vec"][0]
    row = next(row for row in tokens["kernels"] if row["name"] == "mat_vec")
    assert row["per_step_ns"] == (total + 50) // 100
    assert run.rows("kernels", "calls_per_step")["mat_mul"] == (3 / 101,)
    assert re.search(r"^sample +\S+ +0\.100 ", run.stderr, re.MULTILINE)
    assert max(map(len, run.stderr.splitlines())) <= 100


def test_labels_part_the_steps_of_one_submit_and_name_ops():
    run = scenario("vk_tokens", 20, "labels", env=VALIDATION)
    assert run.report["submits"]["calls"] == 1
    assert run.kinds() == {"prefill": ("labels", 1), "token": ("labels", 20)}
    assert {name: row["calls"] for name, row in run.ops().items()} == {
        "NORM": 63,
        "mat_mul [grid 1, group 8]": 3,
        "mat_vec [grid 1, group 8]": 60,
        "sample [grid 1, group 8]": 2,
    }
    table = kerf("report", "--format", "csv", "--table", "steps", run.path).stdout
    rows = {(row["step"], row["name"]): row for row in csv.DictReader(table.splitlines())}
    assert rows["token", "sample"]["calls_per_step"] == "0.1"


def test_the_demos_tokens_are_its_steps():
    run = profile(BUILD / "examples/decode")
    assert run.kinds() == {"step": ("sequence", 64)}
    assert run.report["step_kinds"][0]["dispatches_per_step"] == 54


def test_every_prints_while_the_program_runs():
    command = (SCENARIOS, "vk_tokens", 29, "pause")
    with running(*command, options=["--every", "10"], stdin=subprocess.PIPE) as process:
        assert "kerf: steps 11 to 20\n" in iter(process.stderr.readline, "")
        assert process.poll() is None
        process.stdin.close()
        rest = process.stderr.read()
        assert process.wait() == 0
    assert re.findall(r"kerf: steps.*", rest) == ["kerf: steps 21 to 30"]
    assert re.search(r"^step \(kind 2\) .* 10 +6\.10 ", rest, re.MULTILINE)


def test_tables_that_nobody_reads_do_not_hold_up_the_program():
    with running(SCENARIOS, "vk_tokens", 2000, "plain", options=["--every", "1"]) as process:
        assert process.stdout.readline().startswith("counters")
        assert process.stderr.read().count("kerf: step ") == 2001


def test_every_says_why_it_printed_nothing():
    assert "fewer steps" in profile("true", options=["--every", "5"]).stderr
