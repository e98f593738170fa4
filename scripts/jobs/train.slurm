#!/bin/bash
# One run on every card of a Slurm job. It needs no internet: the binary holds MNIST and its own Python package.
# `digit-derby job slurm` prints this script for your own spec, nodes and time.
#
#   DERBY_PYTHON=$HOME/torch/bin/python sbatch train.slurm
#   SPEC=my-spec.json DEVICE=hpu sbatch --nodes=1 --ntasks-per-node=8 --gres=YOUR_GAUDI_RESOURCE:8 train.slurm
#
# One task for each card. Add your site's account and partition. Prefer --gres to --gpus-per-task, which can hide
# the cards from each other and so slow their exchanges.
#SBATCH --job-name=digit-derby
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=4
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

train=("${SPEC:-lenet}" --device "${DEVICE:-cuda}")
most_requeues=50

# Load your site's PyTorch module here, or set DERBY_PYTHON.

set -euo pipefail
derby=$(command -v "${DERBY:-digit-derby}") || {
  echo "error: ${DERBY:-digit-derby} was not found; set DERBY to the path of digit-derby" >&2
  exit 127
}
# A job keeps its ID when it is requeued.
checkpoint=${DERBY_CHECKPOINT:-derby-$SLURM_JOB_ID.checkpoint}
# In Slurm 22.05, srun does not take this over from sbatch.
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}

# Only rank 0 prints, so the log holds one run's events. `digit-derby merge` joins its parts, and compares such logs.
srun --kill-on-bad-exit=1 "$derby" train "${train[@]}" --checkpoint="$checkpoint" --resume="$checkpoint" \
  --log-placement --json >>"derby-$SLURM_JOB_ID.jsonl" &
step=$!

# Slurm sends USR1 shortly before the time limit, and TERM when it ends the job itself. Either cuts `wait` short.
is_late=
trap 'is_late=yes; echo "The time is nearly up, so the run stops at a checkpoint." >&2; kill -USR1 $step || true' USR1
trap 'is_late=' TERM
until wait $step && status=0 || status=$?; ((status <= 128)) || ! kill -0 $step 2>/dev/null; do :; done

# The run has finished (0), has bad input (2) or has diverged (3), and more time would change nothing.
[[ $is_late && $status != [023] ]] || exit "$status"
if ((${SLURM_RESTART_COUNT:-0} < most_requeues)) && scontrol requeue "$SLURM_JOB_ID"; then exit; fi
echo "error: the run has not finished, and the job is not requeued again; to go on, submit it with DERBY_CHECKPOINT=$checkpoint" >&2
exit "$status"
