"""ggml's ops in an unmodified llama.cpp. KERF_REAL is the folder from scripts/setup-real."""

import os
import re
import sys
from array import array
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, execute, profile, report

REAL = Path(os.environ["KERF_REAL"])
# The newer lavapipe keeps its compiled shaders from one run to the next.
ENV = {
    "VK_ICD_FILENAMES": str(next(REAL.glob("share/vulkan/icd.d/lvp_icd*.json"))),
    "LP_NUM_THREADS": "2",
    "GGML_VK_VISIBLE_DEVICES": "0",
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tiny.gguf"
    execute(sys.executable, ROOT / "scripts/make_tiny_gguf.py", path, check=True)
    return path


def bench(model, options):
    return [REAL / "bin/llama-bench", "-m", model, *f"-r 1 --no-warmup -t 1 {options}".split()]


def logged_ops(log):
    """The counts of ggml's own timer, with matrix products under kerf's names."""
    products, total = Counter(), 0
    for name, calls in re.findall(r"^(.*): (\d+) x ", log, re.MULTILINE):
        total += int(calls)
        if match := re.search(r"MUL_MAT(?:_VEC)? (\w+) m=(\d+) n=(\d+) k=(\d+)(.*)", name):
            kind, m, n, k, batch = match.groups()
            op = "MUL_MAT+ADD" if name.startswith("MUL_MAT_ADD ") else "MUL_MAT"
            products[f"{op} {kind} {k}x{m} cols={n}{batch}"] += int(calls)
    return products, total


def test_ops_have_the_counts_of_ggmls_own_timer(model):
    command = bench(model, "-p 32 -n 8 -ngl 99")
    products, total = logged_ops(execute(*command, env=ENV | {"GGML_VK_PERF_LOGGER": "1"}).stderr)
    run = profile(*command, env=ENV)
    ops = run.ops()
    assert len(products) == 11
    assert {name: row["calls"] for name, row in ops.items() if "MUL_MAT" in name} == products
    assert sum(row["calls"] for row in ops.values()) == total < sum(run.calls.values())
    assert not [name for name in ops if re.search(r"VIEW|RESHAPE|PERMUTE|\[", name)]
    assert ops["RMS_NORM+MUL f32 256"]["calls"] == 8 * 9 + 2
    assert run.kinds() == {"prompt or batch": ("marks", 1), "decode": ("marks", 8)}
    assert run.report["warnings"] == []

    row = ops["MUL_MAT f16 256x512 cols=1"]
    assert row["flops_per_call"] == 2 * 256 * 512
    assert row["bytes_per_call"] == 2 * 256 * 512 + 4 * 256 + 4 * 512
    assert row["gflop_per_s"] == row["flops_per_call"] / row["mean_ns"]

    sampled = profile(*command, env=ENV, options=["--sample", "3"]).ops()
    assert {name: row["calls"] for name, row in sampled.items()} == {
        name: row["calls"] for name, row in ops.items()
    }


def test_a_graph_that_is_split_between_devices_is_one_step(model):
    run = profile(*bench(model, "-p 0 -n 4 -ngl 99 -nkvo 1"), env=ENV)
    assert run.kinds() == {"decode": ("marks", 4)}
    assert run.report["labels"] > 4


def test_an_unknown_version_falls_back_and_says_so(model):
    library = (REAL / "lib/libggml-base.so").read_bytes()
    Path("base.so").write_bytes(library.replace(b"0.12.0\0", b"9.99.0\0"))
    run = profile("env", "LD_PRELOAD=./base.so", *bench(model, "-p 0 -n 4 -ngl 99"), env=ENV)
    by_op = report("--by", "op", run.path)
    assert all("[grid" in row["name"] for row in by_op["kernels"])
    assert "this is 9.99.0" in by_op["warnings"][0]
    assert "by kernel and shape" in by_op["warnings"][1]
    assert run.report["warnings"] == []
    assert run.kinds() == {"ggml_backend_vk_graph_compute": ("labels", 4)}


def test_the_logits_are_the_same_with_kerf_on_and_off(model):
    flags = f"-I{REAL}/include -L{REAL}/lib -Wl,-rpath,{REAL}/lib -Wl,--allow-shlib-undefined"
    source = ROOT / "tests/real/logits.c"
    execute("cc", source, *flags.split(), "-lllama", "-lggml", "-o", "logits", check=True)
    execute("./logits", model, "off", env=ENV, check=True)
    logits = Path("off").read_bytes()
    assert len(set(array("f", logits))) > 1000
    for options in [[], ["--sample", "3"]]:
        run = profile("./logits", model, "on", env=ENV, options=options)
        assert Path("on").read_bytes() == logits
        assert run.ops()["MUL_MAT+ADD f16 512x256 cols=1"]["calls"] > 8
