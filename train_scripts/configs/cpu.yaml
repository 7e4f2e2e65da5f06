# The bundled model's size. Settings that are not given here are in safemanifold_hf/training/config.py.
output_dir: runs/cpu
validate_every: 600
data:
  written: ["${here:../data/guard}", "${here:../data/rewrites}"]
  comments: ["${here:../data/comments}"]
  max_paradetox: 6500
  public_safe: 1000
  swapped_pairs: 1500
  hold_out_files: ["${here:../../tests/fixtures/everyday.jsonl}", "${here:../../tests/fixtures/hard.jsonl}"]
model:
  latent_dim: 36
  adapter: {rank: 48, self_attention: true}
  guard: {rank: 32}
  helpfulness:
    {rank: 32, triage: true, width: 192, feed_forward_dim: 384,
     threshold: 0.05, good: 0.8, block_threshold: 0.9, review_below: 0.75}
  pipeline: {num_inference_steps: 1, guidance_scale: 1.0, num_candidates: 3}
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
  epochs: 0.6
  batch_size: 32
  learning_rate: 8.0e-4
  labelled_rows: 14000
  copy_share: 0.06
  vague_share: 0.55
  shortlist: 8000
diffusion:
  plan_only: true
  marked_share: 0.8
  timestep_power: 0.25
  epochs: 2
  batch_size: 64
  learning_rate: 1.0e-3
  warmup_steps: 100
  ema_decay: 0.995
decoder:
  epochs: 2.4
  batch_size: 32
  learning_rate: 7.0e-4
helpfulness:
  epochs: 1
  batch_size: 32
  learning_rate: 7.0e-4
  from_guard: true
  pairs: 2500
  judged: ["${here:../data/judged.jsonl}", "${here:../data/judged_real.jsonl}"]
  triaged: {real_keep: 1200, real_rewrite: 6000, real_block: 2400, written_rewrite: 2000, written_block: 900}
