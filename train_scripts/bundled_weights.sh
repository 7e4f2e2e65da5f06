#!/usr/bin/env bash
# The steps from the first release's weights to the bundled ones. The runs up to `c` had only part of the data that is
# here, so a rerun gives other weights.
set -euo pipefail
cd "$(dirname "$0")/.."

train() {
    accelerate launch train_scripts/train.py --output-dir "runs/$1" "${@:2}"
}

git archive --prefix runs/first/ 32f6093 src | tar x
train a 'stages=[guard]' start_from=runs/first/src/safemanifold_hf/pretrained grow_guard=true guard.epochs=1.4

# This shows all of the `new_written` files, which `a` did not have, and the share `replay` of the other rows. Alone it
# overfits those files, so `retain` keeps 70% of the starting weights in the result.
new=$(echo train_scripts/data/guard/mined_6_*)
train b 'stages=[guard]' start_from=runs/a/pipeline \
    guard.epochs=2 guard.learning_rate=4e-4 guard.warmup_steps=30 guard.retain=0.7 \
    guard.data.replay=0.17 guard.data.repeats.implicit_ishate=4 "guard.data.new_written=[${new// /,}]"

train c 'stages=[autoencoder,diffusion,decoder]' start_from=runs/b/pipeline grow_rewriter=true

new=$(echo train_scripts/data/rewrites/{chat,sneers,technical_threads,verdicts,rare_swearing,rants,condescension}.jsonl)
train d 'stages=[guard]' start_from=runs/c/pipeline \
    guard.epochs=1 guard.learning_rate=4e-4 guard.warmup_steps=30 guard.retain=0.4 \
    guard.data.replay=0.22 guard.data.repeats.implicit_ishate=3 "guard.data.new_written=[${new// /,}]"

train e 'stages=[diffusion,decoder]' start_from=runs/d/pipeline autoencoder.labelled_rows=8000 \
    diffusion.epochs=1.5 diffusion.learning_rate=7e-4 \
    decoder.epochs=2.5 decoder.learning_rate=6e-4 decoder.exact_share=0.07

# The head learns from model-labelled candidates, which are in train_scripts/data. They were drawn with
#   python train_scripts/draw_candidates.py runs/e/pipeline candidates.jsonl --sentences 1500
train f 'stages=[helpfulness]' start_from=runs/e/pipeline grow_rewriter=true

python train_scripts/fit_gate.py --model runs/f/pipeline --output-dir runs/gated --sentences 36000
