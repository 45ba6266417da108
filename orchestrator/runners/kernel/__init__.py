"""The runners of kernels and functions, which share their inputs, checks and timing."""

KINDS = {
    "c": f"{__name__}.languages.c:CBackend",
    "cuda": f"{__name__}.languages.cuda:CudaBackend",
    "ggml": f"{__name__}.languages.ggml:GgmlBackend",
    "opencl": f"{__name__}.languages.opencl:OpenCLBackend",
    "python": f"{__name__}.languages.python:PythonBackend",
}
