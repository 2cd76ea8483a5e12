"""Times Plait's cpu back end beside its peers in float32, and prints the table.

scripts/bench-cpu installs the peers and runs this. A ratio is the fastest peer's time over Plait's.
PLAIT_ISA and PLAIT_COMPILE apply as they do anywhere.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import cpu_kernels
import cpu_models
import cpu_peers
import cpu_timing
import measure
import threadpoolctl
import torch
import workloads as w

import plait as pl

ENOUGH_OF_COPY = 0.93
ENOUGH_FOR_NEIGHBOUR = 0.8
# The instruction set and compilation of the further devices that --variants times.
VARIANTS = {"with AVX2": ("avx2", ""), "without LLVM": ("", "never")}

Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Row:
    name: str
    make: Callable[..., w.Work | cpu_kernels.KernelWork]
    target: float
    sizes: Sizes
    # A size nearby, which shows that nothing is keyed to the first.
    neighbour: Sizes | None = None
    is_memory_bound: bool = False
    is_neighbour: bool = False


WIDE = ((2048, 4096), (2000, 4104))
IMAGES = ((4, 112, 96), (4, 111, 104))
KERNEL_TARGET = 0.3 if os.environ.get("PLAIT_COMPILE") == "never" else 1.0
COPY = Row("copy", w.copy, 0.95, WIDE[0], is_memory_bound=True)
ROWS = [
    Row("chain", w.chain, 2.0, *WIDE, is_memory_bound=True),
    Row("transpose-add", w.transpose_add, 2.0, *WIDE, is_memory_bound=True),
    Row("add-rmsnorm", w.add_rmsnorm, 2.0, *WIDE, is_memory_bound=True),
    Row("mapreduce", w.mapreduce, 1.2, *WIDE, is_memory_bound=True),
    Row("softmax", w.softmax, 1.2, *WIDE, is_memory_bound=True),
    Row("layernorm", w.layernorm, 1.2, *WIDE, is_memory_bound=True),
    Row("depthwise", w.depthwise, 1.2, *IMAGES, is_memory_bound=True),
    Row("maxpool", w.maxpool, 1.0, *IMAGES, is_memory_bound=True),
    Row("matmul", w.matmul, 0.95, (64,), (60,)),
    Row("matmul", w.matmul, 0.95, (256,), (250,)),
    Row("matmul", w.matmul, 0.95, (2048,), (2000,)),
    Row("gemv", w.gemv, 1.0, (4096, 4096), (4000, 4104), is_memory_bound=True),
    Row("linear-gelu", w.linear_gelu, 1.0, (512, 4096, 1024), (500, 4000, 1000)),
    Row("attention", w.attention, 1.0, (1, 12, 1024, 64), (1, 12, 1000, 64)),
    Row("conv3x3", w.conv3x3, 0.95, (4, 56, 128), (4, 55, 120)),
    Row("tiny-op", w.tiny_op, 1.0, (256,), (250,)),
    Row("ResNet-18", cpu_models.resnet18, 1.0, (1,)),
    Row("MiniLM", cpu_models.minilm, 1.0, (128,), (120,)),
    Row("GPT-2-decode", cpu_models.gpt2_step, 1.0, (128,)),
    Row("nbody", cpu_kernels.nbody, KERNEL_TARGET, (4096,), (4000,)),
    Row("stencil", cpu_kernels.stencil, KERNEL_TARGET, (2048,), (2000,)),
    Row("reduction", cpu_kernels.reduction, KERNEL_TARGET, (1 << 22,), (4_000_000,)),
]


@dataclass
class Result:
    name: str
    sizes: Sizes
    seconds: dict[str, float]
    target: float
    is_neighbour: bool
    flops: float
    bytes_moved: int  # for a memory-bound row

    @property
    def peer(self) -> str:
        return min(self.seconds.keys() - {"Plait", *VARIANTS}, key=self.seconds.__getitem__)

    def ratio(self, own: str = "Plait") -> float:
        return self.seconds[self.peer] / self.seconds[own]


def prepare(
    row: Row, arguments: argparse.Namespace, has_peers: bool
) -> tuple[list[measure.Contender], int, float]:
    """Plait on the current device and then its peers, the bytes moved, and the operations."""
    torch.manual_seed(0)
    work = row.make(w.Random("cpu", torch.float32), *row.sizes)
    if isinstance(work, cpu_kernels.KernelWork):
        return cpu_kernels.prepare(work), 0, 0
    has_slow_peers = has_peers and not arguments.quick
    device = "cpu" if arguments.borrow else cpu_models.own_memory()
    contenders, moved = measure.prepare(work, device, compiles=has_slow_peers)
    if has_peers:
        contenders += cpu_peers.with_libraries(row.name, work)
    if work.is_captured and has_slow_peers:
        contenders.append(cpu_peers.with_onnx_runtime(work, arguments.threads))
    return contenders, moved, work.flops


def run_row(row: Row, arguments: argparse.Namespace, variants: dict[str, pl.Device]) -> Result:
    torch.compiler.reset()
    contenders, moved, flops = prepare(row, arguments, has_peers=True)
    for name, device in {} if row.is_neighbour else variants.items():
        with device:
            contenders.append(replace(prepare(row, arguments, has_peers=False)[0][0], name=name))
    seconds = cpu_timing.time_in_turns(contenders, arguments.realtime)
    moved = moved if row.is_memory_bound else 0
    return Result(row.name, row.sizes, seconds, row.target, row.is_neighbour, flops, moved)


def table(results: list[Result], variants: list[str]) -> Iterator[str]:
    sample = results[0]
    bandwidth = sample.bytes_moved / min(sample.seconds.values())
    yield f"A copy moves {bandwidth / 1e9:.1f} GB/s.\n"
    heads = ["row", "sizes", "Plait, µs", "peer, µs", "ratio", "target", "reached", "met"]
    yield f"| {' | '.join(heads + variants)} |"
    yield "| --- | --- | ---: | ---: | ---: | ---: | --- | --- |" + " ---: |" * len(variants)
    for result in results[1:]:
        own = result.seconds["Plait"]
        share = result.bytes_moved / own / bandwidth
        sample = sample if result.is_neighbour else result
        target = ENOUGH_FOR_NEIGHBOUR * sample.ratio() if result.is_neighbour else result.target
        rate = f"{result.flops / own / 1e9:.0f} GFLOP/s" if result.flops else ""
        cells = [
            "" if result.is_neighbour else result.name,
            ", ".join(map(str, result.sizes)),
            f"{own * 1e6:.1f}",
            f"{result.seconds[result.peer] * 1e6:.1f} {result.peer}",
            f"{result.ratio():.2f}",
            f"{target:.2f}",
            f"{share:.2f} of copy" if share else rate,
            "yes" if result.ratio() >= target or share >= ENOUGH_OF_COPY else "**no**",
            *("" if result.is_neighbour else f"{result.ratio(name):.2f}" for name in variants),
        ]
        yield f"| {' | '.join(cells)} |"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="names of rows; by default all")
    parser.add_argument("--threads", type=int, default=2, help="for every library (default 2)")
    parser.add_argument("--neighbours", action="store_true", help="time nearby sizes too")
    own_forms = parser.add_mutually_exclusive_group()
    own_forms.add_argument("--variants", action="store_true", help="also AVX2, and without LLVM")
    own_forms.add_argument("--borrow", action="store_true", help="read PyTorch's inputs in place")
    parser.add_argument("--scale", type=int, default=1, help="multiplies each row's first size")
    parser.add_argument("--quick", action="store_true", help="no torch.compile or ONNX Runtime")
    parser.add_argument("--realtime", action="store_true", help="for a busy machine; needs root")
    parser.add_argument("--json", type=Path, help="also write the results here")
    arguments = parser.parse_args()
    known = dict.fromkeys(row.name for row in ROWS)
    if unknown := [name for name in arguments.rows if name not in known]:
        parser.error(f"no row is named {', '.join(unknown)}; there are {', '.join(known)}")
    for option in "threads", "scale":
        if getattr(arguments, option) < 1:
            parser.error(f"--{option} is at least 1, not {getattr(arguments, option)}")
    if arguments.realtime:
        try:
            with cpu_timing.ahead_of_other_programs():
                pass
        except PermissionError:
            parser.error("--realtime needs root, or a real-time priority limit (ulimit -r) of 10")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    for variable in ("PLAIT_THREADS", "POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"):
        os.environ[variable] = str(arguments.threads)
    threadpoolctl.threadpool_limits(arguments.threads)
    torch.set_num_threads(arguments.threads)
    torch.set_grad_enabled(False)

    rows = [COPY]
    for row in (row for row in ROWS if row.name in (arguments.rows or [row.name])):
        rows.append(row)
        if arguments.neighbours and row.neighbour:
            rows.append(replace(row, sizes=row.neighbour, is_neighbour=True))
    results = []
    variants = {
        name: pl.cpu_device(arguments.threads, *options)
        for name, options in VARIANTS.items()
        if arguments.variants
    }
    with pl.device("cpu:0") as device:
        for row in rows:
            try:
                sizes = (row.sizes[0] * arguments.scale, *row.sizes[1:])
                results.append(run_row(replace(row, sizes=sizes), arguments, variants))
            except Exception as error:  # One missing peer should not cost the other rows.
                if row is COPY:
                    raise
                print(f"{row.name} {sizes}: {error!r}", file=sys.stderr)

    isa = pl.capabilities(device)["architecture"]
    print(f"{device.description}, {isa}, {arguments.threads} threads, PyTorch {torch.__version__}.")
    print(*table(results, list(variants)), sep="\n")
    if arguments.json:
        rows_as_json = [{**asdict(result), "ratio": result.ratio()} for result in results[1:]]
        arguments.json.write_text(json.dumps(rows_as_json, indent=1))
    return 0 if len(results) == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
