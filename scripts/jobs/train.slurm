#!/bin/bash
# One run on every card of a Slurm job. It needs no internet: the binary holds MNIST and its own Python package.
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
set -euo pipefail

# Load your site's PyTorch module here, or set DERBY_PYTHON.

derby=$(command -v "${DERBY:-digit-derby}") || {
  echo "error: ${DERBY:-digit-derby} was not found; put digit-derby on PATH, or set DERBY to its path" >&2
  exit 127
}

# Only rank 0 prints, so the log holds one run's events. `digit-derby merge` compares such logs.
srun --kill-on-bad-exit=1 "$derby" train "${SPEC:-lenet}" --device "${DEVICE:-cuda}" --log-placement --json \
  >"derby-$SLURM_JOB_ID.jsonl"
