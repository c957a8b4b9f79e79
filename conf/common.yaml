# Hydra settings that every command shares.
hydra:
  job:
    chdir: false
