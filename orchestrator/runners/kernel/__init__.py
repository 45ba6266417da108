"""The `opencl` and `python` runners, which share one worker process."""
