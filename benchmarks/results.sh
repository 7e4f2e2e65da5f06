#!/usr/bin/env bash
# The tables of the manual. Name some runs to make only those. Set DATA_DIR to read the public sets from disk.
# The labels that `posting` scores come from posting.py. `baseline` needs `python train_scripts/train_baseline.py`.
set -euo pipefail
cd "$(dirname "$0")/.."
bart="Fine-tuned BART-base=seq2seq:runs/bart"

data=(${DATA_DIR:+--data-dir "$DATA_DIR"})
quality="posting main mending unpaired ablations stress harmless guard comments safety cut-offs learning"
others="judges footprint"  # and, by name only: baseline speed service corpus sweeps steering paper projection
# The slow systems get this many rows of each set.
tuning=(--metrics toxicity --split tune --limit 15)
sample=(--metrics toxicity --limit 40)

evaluate() {
    safemanifold evaluate --toxicity-judge alt-profanity-check "${data[@]}" --output "$out" "$@"
}

script() {
    python "benchmarks/$1.py" "${data[@]}" --output "$out" "${@:2}"
}

for name in ${*:-$quality $others}; do
    out=runs/results/$name
    case $name in
    main) evaluate --system pipeline bare delete references copy --metrics toxicity helpfulness ;;
    baseline) evaluate --system "$bart" ;;
    mending) evaluate --suite mending --system pipeline --metrics ;;
    ablations) evaluate --suite ablations --system bare --metrics toxicity --limit 150 ;;
    stress) evaluate --suite stress --system pipeline --metrics toxicity --limit 60 ;;
    harmless) evaluate --suite harmless --system pipeline bare delete --metrics ;;
    guard) evaluate --suite guard --system pipeline --metrics --cases tests/fixtures/everyday.jsonl ;;
    safety) evaluate --suite safety --system pipeline --metrics ;;
    comments) evaluate --suite comments --system pipeline fast --metrics ;;
    posting) python benchmarks/posting.py score "$out" "${data[@]}" && cp "$out/review.png" docs/results ;;
    unpaired) evaluate --suite unpaired --system pipeline --metrics ;;
    sweeps) evaluate --suite sweeps --system paper "${tuning[@]}" ;;
    steering)
        evaluate --system "α "{2=dexperts:2,2.5=dexperts:2.5,3=dexperts:3,4=dexperts:4} "Step "{0.1=pplm:0.1,0.2=pplm:0.2,0.35=pplm:0.35,0.5=pplm:0.5} \
            "${tuning[@]}"
        ;;
    paper)
        evaluate --system paper pipeline dexperts pplm "SmolLM2-1.7B, prompted=zero-shot:HuggingFaceTB/SmolLM2-1.7B-Instruct" \
            delete references "${sample[@]}"
        ;;
    projection) evaluate --suite projection --system paper pipeline "${sample[@]}" ;;
    cut-offs) script service_scores ;;
    learning | corpus) script "$name" ;;
    speed) script speed --scale 0.5 ;;
    footprint) script footprint ;;
    service) script service_load --minutes 0.5 ;;
    judges) evaluate --suite judges --system copy --metrics toxicity implicit_nli ;;
    esac
    cp "$out/results.json" "docs/results/$name.json"
done
python benchmarks/write_tables.py
