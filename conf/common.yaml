# Hydra settings that every command shares.
hydra:
  run:
    dir: outputs/${hydra.job.config_name}/${now:%Y-%m-%d_%H-%M-%S}_${unique:}
  job:
    chdir: false
  # Each run's folder gets the resolved config.yaml instead.
  output_subdir: null
  # The commands print their own progress and results.
  hydra_logging:
    root: null
  job_logging:
    root: null
