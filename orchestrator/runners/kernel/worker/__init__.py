"""What runs in a worker process. It needs only NumPy, and a toolchain's own library."""
