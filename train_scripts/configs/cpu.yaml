# The bundled weights. Settings that are not given here are in safemanifold_hf/training/config.py.
output_dir: runs/cpu
data:
  public_safe: 2400
  hold_out_files: ["${here:../../tests/data/everyday.jsonl}"]
autoencoder:
  epochs: 1.4
  batch_size: 32
  learning_rate: 1.0e-3
diffusion:
  epochs: 8
  batch_size: 64
  learning_rate: 1.0e-3
  warmup_steps: 100
  ema_decay: 0.995
guard:
  epochs: 3
  batch_size: 64
  learning_rate: 1.0e-3
  weight_decay: 0.1
  warmup_steps: 100
  ema_decay: 0.995
  data:
    written: ["${here:../data/guard}"]
    pairs: 2500
    public:
      toxic_spans: 4000
      explicit_ishate: 600
      implicit_ishate: 3000
      sbic: 900
      hatexplain: 300
      davidson: 300
      group_remarks: 2000
      euphemistic_abuse: 2000
      identity_templates: 400
