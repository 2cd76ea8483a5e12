import json
import subprocess
from pathlib import Path

import pytest

DOT = Path(__file__).parent.parent.parent / "examples/kernels/dot.plait"
MULTIPLY_ADD = ["a * b + c", "a=zeros(64)", "b=a", "c=a"]


def run_bench(folder, module):
    build = [
        "verilator",
        "--binary",
        "-Wno-lint",
        "-CFLAGS",
        "-O0",
        "--top-module",
        f"{module}_bench",
    ]
    subprocess.run(
        [*build, *sorted(folder.glob("*.v"))], cwd=folder, check=True, capture_output=True
    )
    program = folder / f"obj_dir/V{module}_bench"
    return subprocess.run(program, capture_output=True, text=True, check=False).stdout


def test_the_dot_product_meets_50_megahertz_and_its_bench_can_fail(command):
    report = json.loads(command.output("synth", DOT, "--part", "ice40-hx8k", "-o", "out", "--json"))
    assert report["megahertz"] >= 50
    assert 100 < report["cells"] < 7680
    folder = command.folder / "out"
    assert b"\x7e\xaa\x99\x7e" in (folder / "plait_dot.bin").read_bytes()[:64]
    assert "PASS" in run_bench(folder, "plait_dot")
    design = folder / "plait_dot.v"
    design.write_text(design.read_text().replace("advance && valid[", "advance || valid["))
    assert "FAIL" in run_bench(folder, "plait_dot")


def test_a_fused_multiply_add_reaches_a_bitstream(command):
    output = command.output("synth", *MULTIPLY_ADD, "--part", "ice40-hx8k", "-o", "out")
    assert "MHz" in output
    text = (command.folder / "out/plait_expression.v").read_text()
    assert all(f"[31:0] {port}," in text for port in ("in_a", "in_b", "in_c", "out_result"))
    assert (command.folder / "out/plait_expression.bin").stat().st_size > 100_000


def test_names_that_verilog_or_the_streams_have_still_work(command):
    Path("k.plait").write_text(
        "kernel module(valid: in u8[], wire: out u8[], clock: u32)"
        "{ wire[gid] = valid[gid] + u8(clock); }"
    )
    command.output("synth", "k.plait", "-o", "a b")
    lint = subprocess.run(
        ["verilator", "--lint-only", "a b/plait_module.v"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (lint.returncode, lint.stderr) == (0, "")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([DOT.with_name("histogram.plait")], "cannot become a pipeline"),
        (["softmax(a)", "a=zeros(8)"], "takes 3 kernels"),
        ([*MULTIPLY_ADD, "--part", "ice40-hx1k"], "needs 134 pins, and ice40-hx1k has 96"),
        (
            ["a * a + a", "a=zeros(8)", "--part", "ice40-hx1k"],
            "logic cells, and ice40-hx1k has 1280",
        ),
    ],
)
def test_what_cannot_be_built_is_named_and_leaves_no_file(command, words, cause):
    assert cause in command.failure("synth", *words, "-o", "out")


def test_missing_tools_and_parts_are_named(command):
    words = ["synth", DOT, "-o", "out", "--part"]
    assert "apt install yosys" in command.failure(*words, "ice40-hx8k", env={"PATH": ""})
    assert "ice40-up5k" in command.failure(*words, "xc7", status=2)


def test_the_device_names_what_it_lacks(command):
    refusal = command.failure("eval", "ones(2)", "--device", "fpga", env={"PATH": ""})
    backends = json.loads(command.output("backends", "--json"))
    if next(each["built"] for each in backends if each["name"] == "fpga"):
        assert "apt install verilator" in refusal
        assert "no board has been tried" in command.output("devices")
    else:
        assert "left out of this build" in refusal
