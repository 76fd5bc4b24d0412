#!/usr/bin/env bash
# Starts a one-node SLURM on loopback, runs the demo on it, and compares the bytes with a local run.
# Needs Debian's slurm-wlm and munge, `make install`, and .venv/bin/pip install ".[slurm]".
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
chmod 755 "$work"
trap 'kill $(jobs -p) 2> /dev/null; wait; rm -rf "$work"' EXIT
mkdir "$work/state" "$work/spool"

export SLURM_CONF=$work/slurm.conf
cat > "$SLURM_CONF" << CONF
ClusterName=dss
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
CONF

# Snakemake clears SLURM_ variables inside jobs, where a cluster would have /etc/slurm/slurm.conf.
mkdir "$work/bin"
printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v srun)" > "$work/bin/srun"
chmod +x "$work/bin/srun"
export PATH=$work/bin:$PATH

(umask 077 && head -c 128 /dev/urandom > "$work/munge.key")
munged --foreground --key-file "$work/munge.key" --socket "$work/munge.socket" \
  --pid-file "$work/munged.pid" --seed-file "$work/munged.seed" &> "$work/munged.log" &
sleep 1
slurmctld -D &> "$work/slurmctld.log" &
slurmd -D &> "$work/slurmd.log" &
for _ in {1..30}; do
  [[ $(sinfo --noheader --format %T 2> /dev/null) == idle ]] && break
  sleep 1
done
sinfo | grep idle || { tail "$work"/*.log; exit 1; }

# Without an accounting database there is no sacct.
.venv/bin/dss run "output=$work/cluster" "$@" --profile slurm -- \
  --slurm-status-command squeue --slurm-no-account --seconds-between-status-checks 2
echo "SLURM ran $(squeue --noheader --states COMPLETED | wc -l) jobs"
.venv/bin/dss run "output=$work/local" "$@" 2> /dev/null
diff --recursive --exclude report.html "$work/cluster/latest/" "$work/local/latest/"
echo "the cluster's bytes are the local run's"
