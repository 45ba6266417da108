# @package _global_
workload: scale.py:problem
grid: {size: 64}
backends:
  opencl:
    runner: opencl
    workload: scale.py:problem
    layout: one_stage
    tolerance: 0.01
    source: scale.cl
    kernel: scale
    global_size: ceil(size / 8) * 8
    local_size: [8]
    defines: {FACTOR: 1}
    build_options: -cl-fast-relaxed-math
    device: cpu
    gpu: {source: scale.cl, layout: one_stage, kernel: scale, global_size: size, local_size: 32}
  python:
    runner: python
    workload: scale.py:problem
    layout: copied
    tolerance: 0.01
    function: ["scale.py:in_chunks"]
    arguments: {chunk: 8}
    setup: copied
    synchronize: wait
