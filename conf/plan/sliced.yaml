# Commands that only compute share the cores in slices of 5 ms, and so see the same machine.
order: sliced
max_blocks: 1000
warmup: once
samples: 1
min_time_s: 0
