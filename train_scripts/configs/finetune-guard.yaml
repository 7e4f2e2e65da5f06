# The bundled guard's head and the gate, trained further on the labels that --labels names. It changes what is flagged.
output_dir: runs/my-guard
start_from: bundled
stages: [guard, gate]
data:
  pairs: ${here:../data/sample_pairs.tsv}  # unused by these stages; it saves a download
  hold_out_public: false
guard:
  epochs: 6
  batch_size: 16
  learning_rate: 3.0e-4
  warmup_steps: 10
  max_false_alarms: null  # keep the calibration and the threshold, which a few hundred rows could not set
gate:
  epochs: 3
  batch_size: 16
  learning_rate: 5.0e-5
  warmup_steps: 10
  max_false_alarms: null
