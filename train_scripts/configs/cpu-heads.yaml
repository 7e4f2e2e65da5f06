# The bundled model's last pass: the guard's head and the gate, with rows for the second pass's kinds of mistake.
extends: cpu-mined.yaml
output_dir: runs/cpu-heads
start_from: runs/cpu-mined/pipeline
seed: 2
stages: [guard, gate, confidence]
validate_every: 1000
guard:
  epochs: 2
  learning_rate: 1.0e-4
  replay: 7000
  other_endings: 0.5
  passages: 500
  mined_repeats: 1
  mined:  # the new rows are shown three times
    - ${here:../data/guard_mined}
    - ${here:../data/guard_mined_again}
    - ${here:../data/guard_mined_again}
    - ${here:../data/guard_mined_again}
gate: {learning_rate: 6.0e-5, warmup_steps: 20, replay: 16000, mined_repeats: 1}
