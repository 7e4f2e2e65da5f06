# The bundled model's size. Settings that are not given here are in safemanifold_hf/training/config.py.
output_dir: runs/cpu
validate_every: 600
data:
  written: ["${here:../data/guard}", "${here:../data/rewrites}"]
  written_repeats: 2
  public_safe: 1000
  hold_out_files: ["${here:../../tests/fixtures/everyday.jsonl}", "${here:../../tests/fixtures/hard.jsonl}"]
model:
  latent_dim: 36
  guard: {rank: 32}
  helpfulness: {threshold: 0.01, good: 0.5, prejudice_threshold: 0.9}  # docs/method.md says how these were chosen
  pipeline: {num_inference_steps: 2, guidance_scale: 3.0, num_candidates: 3}
guard:
  epochs: 2
  batch_size: 32
  learning_rate: 1.0e-3
  weight_decay: 0.05
  warmup_steps: 100
  data:
    pairs: 1000
    comments: ["${here:../data/comments}"]
    max_civil: {github_incivility: 6500, rewrites: 2500}
    repeats: {implicit_ishate: 2}
    public:
      explicit_ishate: 500
      implicit_ishate: 1200
      sbic: 600
      hatexplain: 300
      davidson: 250
      group_remarks: 2000
      euphemistic_abuse: 2000
      identity_templates: 400
      hatemoji: 700
autoencoder:
  epochs: 2.3
  batch_size: 32
  learning_rate: 1.2e-3
  labelled_rows: 24000
diffusion:
  epochs: 6
  batch_size: 64
  learning_rate: 1.0e-3
  warmup_steps: 100
  ema_decay: 0.995
helpfulness:
  epochs: 2
  batch_size: 32
  learning_rate: 1.0e-3
  judged: ["${here:../data/judged.jsonl}"]
