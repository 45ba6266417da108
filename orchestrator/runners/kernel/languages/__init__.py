"""The settings of each kernel language. Its toolchain is in `worker`."""
