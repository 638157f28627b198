"""Spreading work and overlapping transfers, on real ranks."""

import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, KERF, MPIRUN, ROOT, VALIDATION, Profile, conform, execute

JOB_TESTS = "--gtest_filter=Chunks.*:Spreads.*"
WINDOWS = ["--mca", "osc", "sm,pt2pt"]
FAULTY = BUILD / "tests/faulty_rank"
OPENCL = {"KERF_DEVICE": "opencl"}
EXAMPLES = BUILD / "examples"


@pytest.fixture(autouse=True)
def kernels(cpu_drivers):
    shutil.copytree(ROOT / "examples/distributed", ".", dirs_exist_ok=True)


def assert_conforms(launcher, ranks, env=None, tests=JOB_TESTS):
    result, _ = conform(BUILD, tests, "--gtest_color=no", before=[*launcher, "-n", ranks], env=env)
    assert result.stdout.count("[  PASSED  ]") == ranks
    assert "SKIPPED" not in result.stdout
    assert "Validation" not in result.stdout + result.stderr


def test_three_ranks_conform():
    assert_conforms(MPIRUN, 3, VALIDATION)


def test_two_hosts_conform(two_hosts):
    assert_conforms([*two_hosts, *WINDOWS], 4)


def test_emulated_cuda_conforms(emulated_cuda):
    assert_conforms(MPIRUN, 2, emulated_cuda, "--gtest_filter=Chunks.A*")


def test_a_network_without_windows_is_told_what_to_do(two_hosts):
    result = execute(*two_hosts, "--mca", "osc", "sm", "-n", 2, EXAMPLES / "spread")
    assert result.returncode == 1
    assert "--mca osc sm,pt2pt" in result.stderr


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("throws", ["rank 2 failed: no such tensor"]),
        ("dies", ["rank 2 .* signal 9"]),
        ("hangs", ["has waited 3 s for rank 2 to finish a piece"]),
        ("leaves", ["has waited 3 s for another rank to call spread"]),
        ("late", ["has waited 3 s for another rank to make its Job"]),
        ("absent", ["has waited 3 s for rank 2 to take part in a transfer"]),
        ("differs", ["runs an all-gather of 4800000 bytes", "cannot go on after a failed"]),
    ],
)
def test_a_failing_rank_ends_the_job(fault, words):
    result = execute(*MPIRUN, "-n", 3, FAULTY, fault, env=OPENCL, timeout=50)
    assert result.returncode != 0
    assert "overwritten" not in result.stdout
    assert all(re.search(text, result.stderr) for text in words), result.stderr


def test_a_program_keeps_its_own_mpi_and_communicators():
    result = execute(*MPIRUN, "-n", 4, FAULTY, "halves", env=OPENCL)
    assert result.returncode == 0, result.stderr
    assert re.fullmatch(r"1007 done; .* MPI_THREAD_SERIALIZED on rank 0\n", result.stdout)


def test_libkerf_needs_no_mpi_until_a_job_is_made():
    assert "libmpi" not in execute("ldd", EXAMPLES / "spread", check=True).stdout
    for library in (BUILD / "lib").glob("libkerf.so*"):
        shutil.copy(library, ".")
    result = execute(EXAMPLES / "spread", env={"LD_LIBRARY_PATH": "."})
    assert result.returncode == 1
    assert "a job needs Linux and MPI" in result.stderr


def test_unlike_back_ends_share_the_rows():
    result = execute(*MPIRUN, "-n", 2, EXAMPLES / "spread")
    shares = re.findall(r"rank [01], (\w+):0: (\d+) rows", result.stdout)
    assert sorted(api for api, _ in shares) == ["opencl", "opencl", "vulkan", "vulkan"]
    assert sum(int(rows) for _, rows in shares) == 8192


@pytest.mark.parametrize("device", ["vulkan", "opencl"])
@pytest.mark.parametrize(
    ("name", "output"),
    [("reduce_scatter", "the last sum is 192\n"), ("all_gather", "the last product is 512\n")],
)
def test_an_example_under_kerf_run(name, output, device):
    command = [KERF, "run", "-o", "job.kerf", "--", EXAMPLES / name]
    result = execute(*MPIRUN, "-n", 2, *command, env={"KERF_DEVICE": device})
    assert (result.returncode, result.stdout) == (0, output), result.stderr
    run = Profile("job.kerf")
    assert run.rows("mpi_calls", "calls")["MPI_Isend"][0] > 2
    if name == "reduce_scatter":
        assert (run.calls["product"] == 20) == (device == "opencl")


def test_the_docs_show_the_examples_own_code():
    shown = re.findall(r"```c(?:pp)?\n(.*?)```", (ROOT / "docs/distributed.md").read_text(), re.S)
    sources = ["spread.cpp", "spread.cpp", "reduce_scatter.cpp", "product.cl"]
    for code, name in zip(shown, sources, strict=True):
        assert " ".join(code.split()) in " ".join(Path(name).read_text().split())
