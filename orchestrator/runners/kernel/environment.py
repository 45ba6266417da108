"""The kernel worker's threads and memory, which libraries read once, as they load."""

import os

from orchestrator.system.resources import allowed_cpus

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POCL_MAX_PTHREAD_COUNT",
    "POCL_CPU_MAX_CU_COUNT",
)


def worker_environment(threads: int) -> dict[str, str]:
    defaults = {
        # Memory that a call frees stays with the process, so that no call pays for page faults.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(2**40),
        # Huge pages for every library's buffers, not for NumPy's alone. They are quick to renew.
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        # OpenBLAS spins for 2^this cycles after a call: enough to bridge two samples.
        "OPENBLAS_THREAD_TIMEOUT": "23",
        "PYOPENCL_COMPILER_OUTPUT": "1",
        "PYOPENCL_NO_CACHE": "1",  # drivers have their own
    }
    # PoCL pins thread i to CPU i, whatever taskset or Slurm allowed.
    if set(range(threads)) <= allowed_cpus():
        defaults["POCL_AFFINITY"] = "1"
    return defaults | dict(os.environ) | dict.fromkeys(_THREAD_VARIABLES, str(threads))
