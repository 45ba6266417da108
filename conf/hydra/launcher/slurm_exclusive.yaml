# A whole node for each job, so that no neighbour shares its caches and memory.
defaults:
  - submitit_slurm

timeout_min: ${time_limit_min:${plan.budget_s},${plan.timeout_s}}
additional_parameters:
  exclusive: true
  mem: 0
