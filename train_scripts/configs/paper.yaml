# The sizes and optimiser settings of the paper's appendix, for two GPUs. The full run has not been made.
# It keeps the bundled adapter, guard and gate, so the time goes to the paper's denoiser.
# Values that the paper does not give are marked "ours".
output_dir: runs/paper
adapter_from: bundled
mixed_precision: fp16
validate_every: 5000
checkpoint_every: 2000
plan_rows: 40000  # ours
data:
  written: ["${here:../data/guard}", "${here:../data/rewrites}"]
  comments: ["${here:../data/comments}"]
  public_safe: 10000  # ours
  hold_out_files:
    - ${here:../../tests/fixtures/everyday.jsonl}
    - ${here:../../tests/fixtures/hard.jsonl}
    - ${here:../../tests/fixtures/defaults.jsonl}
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
  # The saved pipeline samples as preset="paper" does.
  scheduler: {sampler: ancestral, projection_target: noisy}
  pipeline:
    num_inference_steps: 1000
    guidance_scale: 2.0
    projection_interval: 5
    projection_strength: 0.5  # ours
    num_candidates: 1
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
guard:  # ours: harm that has no rewrite, which the GPPNet also sees
  data:
    comments: ["${here:../data/comments}"]
    public: {implicit_ishate: 2000, sbic: 900, group_remarks: 2000, euphemistic_abuse: 2000, hatemoji: 900}
