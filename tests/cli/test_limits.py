"""Input past each stated limit is refused within a cap on memory and processor time."""

import io
import os
import resource
import struct
import zipfile

import pytest


def capped():
    # AddressSanitizer reserves terabytes as it starts.
    if "libasan" not in os.environ.get("LD_PRELOAD", ""):
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


def archive_that_claims_gigabytes():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", npy((10**9,)))
        archive.filelist[0].file_size = 4 * 10**9 + 100
    return content.getvalue()


FILES = {
    "the limit is 1 MiB": b"\x93NUMPY\2\0\xff\xff\xff\xff{}",
    "the limit is 8": npy((1,) * 100_000),
    "more than 2^48": npy((2**32, 2**32)),
    "is cut short": npy((2**40,)),
    "the limit is 100 MB": struct.pack("<Q", 2**32) + b"{}",
    "more than 32 deep": struct.pack("<Q", 10**7) + b'{"a":'.ljust(10**7, b"["),
    "cannot unpack to": archive_that_claims_gigabytes(),
}
EXPRESSIONS = {
    "beyond 200 levels": "(" * 100_000,
    "beyond 200 levels ": "1" + "**-1" * 30_000,
    "8": "zeros((1, 1, 1, 1, 1, 1, 1, 1, 1))",
    "2^48": "zeros((2**30, 2**30))",
}
DOUBLING = "".join(f"fn f{n + 1}(x: f32) -> f32 {{ return f{n}(f{n}(x)); }}\n" for n in range(60))
KERNELS = {
    "the limit is 1048576": "kernel k() {}" + " " * 2**24,
    "more than 64 deep": "kernel k(y: out f32[]) { y[0] = " + "(" * 500_000,
    "which is the limit": "fn f0(x: f32) -> f32 { return x; }\n"
    + DOUBLING
    + "kernel k(y: inout f32[]) { y[0] = f60(y[1]); }",
}


@pytest.mark.parametrize("cause", FILES)
def test_files(command, cause):
    (command.folder / "input").write_bytes(FILES[cause])
    assert cause in command.failure("eval", "x", "x=input", preexec_fn=capped)


@pytest.mark.parametrize("cause", EXPRESSIONS)
def test_expressions(command, cause):
    assert cause.strip() in command.failure("eval", EXPRESSIONS[cause], preexec_fn=capped)


@pytest.mark.parametrize("cause", KERNELS)
def test_kernels(command, cause):
    (command.folder / "k.plait").write_text(KERNELS[cause])
    result = command.run("compile", "k.plait", "--target", "wgsl", preexec_fn=capped)
    assert result.returncode == 1 and cause in result.stderr
