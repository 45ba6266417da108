"""The paths of kernels/isa.cl. Those that this CPU lacks are compiled, and their code is read."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

from orchestrator import UnsupportedError
from orchestrator.runners.kernel.devices import choose_device
from orchestrator.runners.kernel.sources import read_source
from orchestrator.runners.kernel.worker import opencl_device
from orchestrator.runners.kernel.worker.opencl_device import kernels_of, queue_of, upload
from orchestrator.system.instructions import cpu_flags, paths_of
from orchestrator.system.opencl import opencl_devices
from tests.support import ROOT, need_program

AVX2 = "sse2 avx avx2 fma f16c"
AVX512 = f"{AVX2} avx512f avx512bw avx512vl avx512dq"
GEMV = "-DSYMMETRIC=0 -DFLOAT16=1 -DMOST_BLOCKS=64"
INT8 = "-DITEM_GROUPS=4 -DITEM_X_ROWS=256 -DCHUNK_RUNS=8"
COMPILE = """
import sys, pyopencl as cl
[device] = [d for p in cl.get_platforms() if "Portable" in p.name for d in p.get_devices()][:1]
cl.Program(cl.Context([device]), sys.stdin.read()).build(sys.argv[1]).binaries
"""
DOTS = """
WIDE void add(global const uint *weights, uint activations, global int16 *sums) {
    Partial partial = 0;
    EACH(i, 8) partial = add_dots(partial, load_wide_words(weights), activations);
    *sums = widen(partial);
}
kernel void dots(global const uint *weights, uint activations, global int16 *sums) {
    add(weights, activations, sums);
}"""
SCALE = """
kernel void scale_of(global float *x) {
    Rounded rounded;
    round_span(x, &rounded);
    x[0] = rounded.scale;
}"""


@pytest.mark.parametrize(
    ("flags", "paths"),
    [
        ("sse2 avx", [0]),
        (AVX2, [0, 1]),
        (f"{AVX2} avx512f avx512cd", [0, 1]),
        (f"{AVX2} avx_vnni", [0, 1, 2]),
        (f"{AVX512} avx512_vnni", [0, 1, 3, 4]),
    ],
)
def test_the_paths_follow_the_flags(flags, paths):
    Path("proc").mkdir()
    Path("proc/cpuinfo").write_text(f"vmx flags\t: vnmi\nflags\t\t: {flags}\nbugs\t\t: spectre\n")
    assert paths_of(cpu_flags(Path.cwd())) == paths


def after_launch(device, kernel, *arguments):
    """What one work-item leaves in the last argument, which is an array."""
    *others, array = arguments
    buffer = upload(device, array)
    kernel(queue_of(device), (1,), (1,), *others, buffer)
    cl.enqueue_copy(queue_of(device), array, buffer)
    return array


def dots_kernel(path):
    device = choose_device(opencl_devices(), "cpu")
    source = read_source(ROOT / "kernels" / "isa.cl") + DOTS
    return device, kernels_of(device, source, (f"-DCPU_ISA={path}",))["dots"]


@pytest.mark.parametrize("path", paths_of(cpu_flags()))
def test_the_greatest_products_do_not_saturate(path):
    device, kernel = dots_kernel(path)
    weights = np.repeat(np.arange(16, dtype=np.uint8), 4)
    given = upload(device, weights)
    for activation in (-128, 127):
        word = np.full(4, activation, np.int8).view(np.uint32)[0]
        sums = after_launch(device, kernel, given, word, np.zeros(16, np.int32))
        assert sums.tolist() == [32 * activation * level for level in range(16)]


def test_a_scale_between_two_halves_goes_to_the_even_one_as_in_ggml():
    device = choose_device(opencl_devices(), "cpu")
    source = read_source(ROOT / "kernels" / "mul_mat_int8.cl") + SCALE
    options = ("-DCPU_ISA=0", "-DTYPE_Q8_0=1", *INT8.split())
    kernel = kernels_of(device, source, options)["scale_of"]
    for tie in (1 + 2**-11, 1 + 3 * 2**-11):
        x = after_launch(device, kernel, np.full(32, 127 * tie, np.float32))
        assert x[0] == np.float16(tie)


@pytest.mark.parametrize(
    ("flags", "options", "wanted"),
    [({"sse2"}, (), 0), ({"amx_tile"}, (), 1), ({"amx_tile"}, ("-DREADS_FAR=0",), 0)],
)
def test_a_cpu_with_amx_reads_far_unless_told_not_to(monkeypatch, flags, options, wanted):
    monkeypatch.setattr(opencl_device, "cpu_flags", lambda: flags)
    device = choose_device(opencl_devices(), "cpu")
    tell = "\nkernel void tell(global int *told) { *told = READS_FAR; }"
    kernel = kernels_of(device, read_source(ROOT / "kernels" / "isa.cl") + tell, options)["tell"]
    told = after_launch(device, kernel, np.full(1, -1, np.int32))
    assert told[0] == wanted


def test_a_path_that_the_cpu_lacks_is_unsupported_and_not_a_crash():
    with pytest.raises(UnsupportedError, match=r"cannot run CPU_ISA=5. It has 0 \(portable\)"):
        dots_kernel(5)


@pytest.mark.skipif("sse2" not in cpu_flags(), reason="the compiler is not one for x86-64")
@pytest.mark.parametrize(
    ("source", "options", "wanted"),
    [
        ("gemv_tuned.cl", f"-DCPU_ISA=2 {GEMV}", "{vex} vpdpbusd %ymm"),
        ("gemv_int8.cl", f"-DCPU_ISA=3 {GEMV}", "vpmaddubsw %zmm"),
        ("mul_mat_int8.cl", f"-DCPU_ISA=4 -DTYPE_Q8_0=1 {INT8}", "vpdpbusd %zmm"),
    ],
)
def test_wider_paths_compile_to_their_instructions(source, options, wanted):
    objdump = need_program("objdump")
    environment = os.environ | {"POCL_CACHE_DIR": str(Path("code").resolve())}
    environment["PYOPENCL_NO_CACHE"] = "1"
    text = read_source(ROOT / "kernels" / source)
    compile_ = [sys.executable, "-c", COMPILE, options]
    subprocess.run(compile_, input=text, text=True, env=environment, check=True)
    assert wanted in subprocess.check_output([objdump, "-d", *Path().rglob("*.so")], text=True)
