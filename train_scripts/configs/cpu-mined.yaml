# The bundled model's second pass: every part is trained further, with rows for the first pass's kinds of mistake.
extends: cpu.yaml
output_dir: runs/cpu-mined
start_from: runs/cpu/pipeline
seed: 1
validate_every: 150
adapter: {steps: 300, batch_size: 24, learning_rate: 2.5e-4, warmup_steps: 15, guard_batches: 4, guard_batch_size: 30, guard_weight: 0.5, replay: 16000, mined_repeats: 2}
guard: {epochs: 0, mined: ["${here:../data/guard_mined}"], passages: 1500}
gate: {learning_rate: 1.0e-4, replay: 30000, mined_repeats: 2}
gppnet: {epochs: 1, learning_rate: 4.0e-4}
diffusion: {epochs: 2, learning_rate: 4.0e-4}
