"""`kerf diff`, on made-up runs with noise of their own."""

import pytest
from harness import SCENARIOS, diff, kerf, profile, refusal
from traces import Trace, training

MANY = [(f"k{number}", 20 + number) for number in range(100)]


def grid(size):
    return {"grid": [size, 1, 1], "block": [64, 1, 1]}


def compare(before, after, *options, status=0, **more):
    return diff(training("a", before), training("b", after, **more), *options, status=status)


def findings(found):
    return {
        row["name"]: (row["verdict"], *row["changes"])
        for row in found["kernels"]
        if row["changes"] or row["verdict"] not in ("same", "unclear")
    }


@pytest.mark.parametrize("seed", range(3))
def test_of_a_hundred_noisy_kernels_only_the_planted_one_is_flagged(seed):
    slow = [(name, length * 1.2 if name == "k50" else length) for name, length in MANY]
    runs = [training(*run, noise=0.05, seed=seed) for run in (("a", MANY), ("b", slow))]
    found = diff(*runs)
    assert findings(found) == {"k50": ("slower", "time")}
    assert found["kernels"][0]["name"] == "k50"
    assert findings(diff(*reversed(runs))) == {"k50": ("faster", "time")}


def test_each_kind_of_change_is_named_and_ranked_by_its_loss():
    before = [("calls", 30), ("gone", 5), ("shape", 10, grid(1)), ("kept", 50)]
    after = [("calls", 30)] * 3 + [("new", 7), ("shape", 50, grid(5)), ("kept", 50)]
    before.append(("code", 40, {"registers per thread": 64}))
    after.append(("code", 20, {"registers per thread": 32}))
    found = compare(before, after, steps=40)
    assert list(findings(found).items()) == [
        ("calls", ("same", "calls")),
        ("shape", ("slower", "time", "shape")),
        ("code", ("faster", "time", "code")),
        ("new", ("added",)),
        ("gone", ("removed",)),
    ]
    assert found["unit"] == "step"
    losses = [row["delta_ns"] / 1000 for row in found["kernels"]]
    assert losses == pytest.approx([60, 40, -20, 7, -5, 0], abs=1)


def test_another_mix_of_shapes_is_no_slowdown_and_one_slow_shape_is():
    small, large = ("k", 10, grid(1)), ("k", 100, grid(10))
    assert findings(compare([small, small, large], [small, large, large])) == {
        "k": ("same", "shape")
    }
    found = compare([small, large], [("k", 20, grid(1)), large], "--by", "shape")
    assert findings(found) == {"k [grid 1, group 64]": ("slower", "time")}


def test_a_longer_run_is_no_change():
    found = compare(MANY[:5], MANY[:5], steps=300)
    assert findings(found) == {}
    assert {step["verdict"] for step in found["steps"]} == {"same"}


def test_one_call_or_one_outlier_is_not_enough():
    def run(path, once, outlier):
        trace = Trace().kernel("once", 0, once)
        for call in range(30):
            trace.kernel("often", 1000 * (call + 1), outlier if call == 7 else 10 + call % 3 / 10)
        return trace.save(path)

    found = diff(run("a", 10, 10), run("b", 30, 900), "--fail-above", 1)
    assert [row["verdict"] for row in found["kernels"]] == ["unclear", "unclear"]


def test_the_gate_fails_on_a_kernel_that_matters():
    before = [("main", 1000), ("side", 100), ("tiny", 2)]
    after = [("main", 1000), ("side", 130), ("tiny", 4)]
    assert compare(before, after, "--fail-above", 20, status=1)["gate"]["kernels"] == ["side"]
    assert not compare(before, after, "--fail-above", 40)["gate"]["failed"]
    assert compare(before, after)["gate"] is None
    result = kerf("diff", "a", "b", "--fail-above", 20, "--format", "md")
    assert "Gate failed at 20%: side +" in result.stdout
    assert "Gate failed" in result.stderr
    assert "| side | slower |" in result.stdout


def test_the_gate_fails_on_a_step_that_the_host_slowed():
    found = compare(MANY[:3], MANY[:3], "--fail-above", 20, status=1, loading=150)
    assert (found["gate"]["steps"], findings(found)) == (["ProfilerStep"], {})
    assert (found["host_label"]["name"], found["host_label"]["delta_ns"]) == ("load batch", 100_000)


def test_the_gate_does_not_pass_a_run_with_no_kernel():
    empty = Trace().save()
    assert "no timed kernel" in refusal("diff", training("a", MANY[:1]), empty, "--fail-above", 5)
    assert findings(diff("a", empty)) == {"k0": ("removed",)}
    assert "two inputs" in refusal("diff", "a")


def test_captures_tell_how_they_were_made():
    profile(SCENARIOS, "vk_many", 50, 2).path.rename("a")
    profile(SCENARIOS, "vk_many", 50, 2, options=["--serialize"]).path.rename("b")
    assert diff("a", "b")["warnings"] == [
        "The ways of timing differ: as run before, serialized after."
    ]


def run_of(path, steps, step):
    """`step` gives the kernels of each, by its number."""
    trace, now = Trace(), 0
    for number in range(steps):
        start = now
        for name, length, *args in step(number):
            trace.kernel(name, now, length, launch=now, **(args[0] if args else {}))
            now += length + 2
        trace.host("user_annotation", f"ProfilerStep#{number}", start, now - start)
    return trace.save(path)


def test_a_kernel_that_grows_is_not_slower_in_a_longer_run():
    runs = [
        run_of(f"{steps}", steps, lambda n: [("attention", 100 + n)] * 32) for steps in (64, 128)
    ]
    found = diff(*runs, "--fail-above", 10)
    assert found["gate"]["unjudged"]["kernels"] == ["attention"]
    assert found["kernels"][0]["change_percent"] == 0


def test_a_slow_first_call_hides_nothing():
    before = run_of("a", 100, lambda n: [("k", 100 + n % 3 if n else 5000)])
    after = run_of("b", 100, lambda n: [("k", 130 + n % 4)])
    assert diff(before, after, "--fail-above", 10, status=1)["gate"]["kernels"] == ["k"]


def test_one_slow_layer_among_calls_of_one_shape():
    layers = [("k", length) for length in (10, 20, 30, 10, 20, 30)]
    found = compare([*layers, ("k", 300)], [*layers, ("k", 600)])
    assert findings(found) == {"k": ("slower", "time")}


def test_batching_passes_the_gate():
    found = compare([("k", 100, grid(1))] * 4, [("k", 200, grid(4))], "--fail-above", 10)
    assert findings(found) == {"k": ("slower", "time", "calls", "shape")}


def test_a_new_kind_of_step_fails_the_gate():
    before = run_of("a", 60, lambda n: [("a", 100), ("b", 100)])
    after = run_of("b", 60, lambda n: [("a", 100), ("b", 100)] if n % 6 else [("c", 3000)] * 5)
    assert diff(before, after, "--fail-above", 10, status=1)["gate"]["steps"] == ["all steps"]


def test_the_gate_names_what_it_cannot_judge():
    before = Trace().kernel("once", 0, 100).kernel("old", 100, 100).save("a")
    after = Trace().kernel("once", 0, 900).kernel("new", 900, 700).save("b")
    result = kerf("diff", before, after, "--fail-above", 10)
    assert result.returncode == 0
    assert "could not judge once +800%; new +700 µs" in " ".join(result.stdout.split())


def test_the_kinds_of_idle_time_count_together_for_the_cause():
    def run(path, length, late, gap):
        trace = Trace().kernel("a", 2, length, launch=0)
        launch = 2 + length + late
        return trace.kernel("b", launch + gap, 10, launch=launch).save(path)

    said = " ".join(kerf("diff", run("a", 100, 10, 10), run("b", 140, 40, 40)).stdout.split())
    assert "The loss is mostly in idle time: +60.0 µs, against +40.0 µs in kernels." in said
