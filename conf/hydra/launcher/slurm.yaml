# A sweep as one Slurm job array: hdem run -m seed=0,1,2 hydra/launcher=slurm hydra.launcher.partition=short
defaults:
  - submitit_slurm

partition: null  # the cluster's default
account: null
timeout_min: 60
cpus_per_task: 2  # each job's threads are held to this
mem_gb: 4
array_parallelism: 64  # jobs at once
