# The bundled model's first pass. Settings that are not given here are in safemanifold_hf/training/config.py.
output_dir: runs/cpu
validate_every: 300
checkpoint_every: 50
validation_rows: 200
data:
  written: ["${here:../data/guard}", "${here:../data/rewrites}"]
  comments: ["${here:../data/comments}"]
  judged: ["${here:../data/candidates.jsonl}", "${here:../data/judged_real.jsonl}"]
  max_tokens: 72
  max_paradetox: 1500
  max_written_pairs: 4000
  swapped_pairs: 500
  hold_out_files:
    - ${here:../../tests/fixtures/everyday.jsonl}
    - ${here:../../tests/fixtures/hard.jsonl}
    - ${here:../../tests/fixtures/defaults.jsonl}
adapter:
  epochs: 1
  batch_size: 40
  learning_rate: 6.0e-4
  warmup_steps: 40
  guard_batches: 3
  guard_batch_size: 36
  spoilt: 1200
gate:
  epochs: 1
  batch_size: 64
  learning_rate: 2.0e-4
  warmup_steps: 100
gppnet:
  epochs: 2
  batch_size: 48
diffusion:
  epochs: 3
  batch_size: 48
  ema_decay: 0.98
reconstruction:
  epochs: 1.5
  learning_rate: 5.0e-3
  warmup_steps: 10
model:
  helpfulness: {good: 0.8, drop_threshold: 0.55, block_threshold: 0.35, review_below: 0.75}
confidence:
  judged: ["${here:../data/calibration.jsonl}"]
guard:
  epochs: 1
  learning_rate: 1.5e-4
  warmup_steps: 10
  mined: ["${here:../data/guard_mined/names.jsonl}"]
  replay: 3500
  data:
    comments: ["${here:../data/comments}"]
    max_civil: {github_incivility: 6000, edos: 7000, toxic_spans: 6000, rewrites: 4000}
    public:
      explicit_ishate: 200
      implicit_ishate: 1200
      sbic: 400
      hatexplain: 200
      davidson: 250
      group_remarks: 2000
      euphemistic_abuse: 2000
      identity_templates: 300
      hatemoji: 500
