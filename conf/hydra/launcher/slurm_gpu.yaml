# One GPU for each job. Add hydra.launcher.partition and hydra.launcher.mem_gb as your site needs.
defaults:
  - submitit_slurm

timeout_min: ${time_limit_min:${plan.budget_s},${plan.timeout_s}}
gres: gpu:1
cpus_per_task: 4
