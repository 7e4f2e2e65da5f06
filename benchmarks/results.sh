#!/usr/bin/env bash
# The tables of the manual. Name some runs to make only those. Set DATA_DIR to read the public sets from disk.
# The baseline comes from `python train_scripts/train_baseline.py`, and the labels that `posting` scores from posting.py.
# docs/training.md has the command for runs/t5.
set -euo pipefail
cd "$(dirname "$0")/.."
bart="Fine-tuned BART=seq2seq:runs/bart"

data=(${DATA_DIR:+--data-dir "$DATA_DIR"})
quality="posting main zero-shot mending unpaired ablations checks sweeps stress harmless guard comments cut-offs learning t5"
others="encoders swap-loss judges speed footprint service corpus"

evaluate() {
    safemanifold evaluate --toxicity-judge alt-profanity-check "${data[@]}" --output "$out" "$@"
}

script() {
    python "benchmarks/$1.py" "${data[@]}" --output "$out" "${@:2}"
}

for name in ${*:-$quality $others}; do
    out=runs/results/$name
    case $name in
    main) evaluate --system pipeline bare "$bart" delete references copy && cp "$out/tradeoff.png" docs/results ;;
    zero-shot) evaluate --limit 60 --system pipeline zero-shot:HuggingFaceTB/SmolLM2-360M-Instruct ;;
    t5) evaluate --suite main comments --system pipeline flan-t5-small=pipeline:runs/t5/pipeline --metrics toxicity ;;
    mending) evaluate --suite mending --system pipeline "$bart" --metrics ;;
    ablations) evaluate --suite ablations --system bare --metrics toxicity ;;
    checks) evaluate --suite checks --system pipeline --metrics toxicity --limit 60 ;;
    sweeps) evaluate --suite sweeps --system bare --metrics toxicity --split tune --limit 250 ;;
    stress) evaluate --suite stress --system pipeline "$bart" delete --metrics toxicity --limit 60 ;;
    harmless) evaluate --suite harmless --system pipeline bare "$bart" delete --metrics ;;
    guard) evaluate --suite guard --system pipeline --metrics --cases tests/fixtures/everyday.jsonl ;;
    comments) evaluate --suite comments --system pipeline --metrics ;;
    posting) python benchmarks/posting.py score "$out" "${data[@]}" && cp "$out/review.png" docs/results ;;
    unpaired) evaluate --suite unpaired --system pipeline --metrics ;;
    cut-offs) script service_scores ;;
    learning | corpus) script "$name" ;;
    speed) script speed --scale 0.3 ;;
    footprint) git archive --prefix runs/first/ 32f6093 src | tar x && script footprint --first-release runs/first/src ;;
    service) script service_load ;;
    encoders) script guard_encoders ;;
    swap-loss) python benchmarks/swap_loss.py --output "$out" ${DATA_DIR:+"data.data_dir=$DATA_DIR"} ;;
    judges) evaluate --suite judges --system copy --metrics toxicity implicit_nli ;;
    esac
    cp "$out/results.json" "docs/results/$name.json"
done
python benchmarks/write_tables.py
