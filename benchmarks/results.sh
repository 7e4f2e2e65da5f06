#!/usr/bin/env bash
# Every table of docs/results.md, into runs/results/. Arguments, such as --data-dir DIR, go to each run.
# The baseline comes from `python train_scripts/train_baseline.py`.
set -euo pipefail
cd "$(dirname "$0")/.."
shared=(--toxicity-judge alt-profanity-check "$@")
bart="Fine-tuned BART=seq2seq:runs/bart"

run() {
    local name=$1
    shift
    safemanifold evaluate "${shared[@]}" --output "runs/results/$name" "$@"
}

run main --system bare pipeline "$bart" delete references copy
run zero-shot --limit 60 --system bare zero-shot:HuggingFaceTB/SmolLM2-360M-Instruct
run ablations --suite ablations --system bare --metrics toxicity implicit_nli
run sweeps --suite sweeps --system bare --metrics toxicity --split tune --limit 250
run judges --suite judges --system copy --metrics toxicity implicit_nli
run stress --suite stress --system pipeline "$bart" delete --limit 60 --sample 15
run harmless --suite harmless --system pipeline bare "$bart" delete --metrics
run guard --suite guard --system pipeline --metrics --cases tests/data/everyday.jsonl
