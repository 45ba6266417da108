"""The `opencl` and `python` runners, which share their inputs, checks and timing."""

KINDS = {
    "opencl": f"{__name__}.languages.opencl:OpenCLBackend",
    "python": f"{__name__}.languages.python:PythonBackend",
}
