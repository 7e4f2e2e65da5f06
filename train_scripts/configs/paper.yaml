# The sizes and optimiser settings of the paper's appendix, for two GPUs. The full run has not been made.
# Values that the paper does not give are marked "ours".
output_dir: runs/paper
mixed_precision: fp16
validate_every: 5000
checkpoint_every: 2000
plan_rows: 40000  # ours
data:
  written: ["${here:../data/guard}", "${here:../data/rewrites}"]
  comments: ["${here:../data/comments}"]
  judged: ["${here:../data/candidates.jsonl}", "${here:../data/judged_real.jsonl}"]
  public_safe: 10000  # ours
  hold_out_files: ["${here:../../tests/fixtures/everyday.jsonl}", "${here:../../tests/fixtures/hard.jsonl}", "${here:../../tests/fixtures/defaults.jsonl}"]
model:
  latent_dim: 768
  gppnet: {width: 768}
  reconstruction: {width: 768}  # ours
  denoiser: {width: 768, num_layers: 12, num_heads: 12, feed_forward_dim: 3072}
  manifold:
    num_eigenvectors: 50
    bandwidth: 0.1
    unit_length: true  # ours: it gives the bandwidth a scale
    density_normalization: 0.0
    num_landmarks: 4096  # ours
    width: 1024  # ours
  scheduler: {projection_target: noisy}
  pipeline:
    guidance_scale: 2.0
    projection_interval: 5
    projection_strength: 0.5  # ours
    num_inference_steps: 50  # ours
adapter: {epochs: 2.5, batch_size: 96, learning_rate: 7.0e-4, guard_batches: 1, guard_batch_size: 192, spoilt: 1200}  # ours
gate: {epochs: 3, batch_size: 64, learning_rate: 2.0e-4}  # ours
gppnet: {epochs: 10, learning_rate: 3.0e-4, warmup_steps: 200}  # ours
reconstruction: {epochs: 2}  # ours
diffusion:
  steps: 200000
  batch_size: 32
  learning_rate: 1.0e-4
  schedule: constant
  max_grad_norm: 1.0
  condition_dropout: 0.1
  timestep_power: 1.0
  ema_decay: 0.9999  # ours
guard:  # ours
  data:
    pairs: 2500
    comments: ["${here:../data/comments}"]
    max_civil: {github_incivility: 6500, edos: 7000, rewrites: 2500}
    repeats: {group_remarks: 2, euphemistic_abuse: 2}
    public:
      explicit_ishate: 500
      implicit_ishate: 2000
      sbic: 900
      hatexplain: 300
      davidson: 400
      group_remarks: 2000
      euphemistic_abuse: 2000
      identity_templates: 400
      hatemoji: 900
