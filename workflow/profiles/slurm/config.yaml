# dss run --profile slurm -- --default-resources slurm_partition=... slurm_account=...
# Every rule states its threads, mem_mb, runtime (minutes) and, with device=cuda, gpu.
# Change one with, for example: -- --set-resources hha:mem_mb=4000 --set-threads hha=4
executor: slurm
jobs: 64
latency-wait: 60
retries: 2  # clusters kill jobs, and a job that starts again loses only its own shard
slurm-init-seconds-before-status-checks: 5
slurm-delete-logfiles-older-than: 0  # never: the plugin would take any *.log in its folder
