# Every stage in about a minute, on a few model-written pairs. It checks a set-up; it does not give a useful model.
output_dir: runs/tiny
log_every: 5
validate_every: 100
checkpoint_every: 10
data:
  pairs: ${here:../data/sample_pairs.tsv}
  hold_out_public: false
  written: ["${here:../data/guard}"]
  max_written: 80
model:
  latent_dim: 12
  adapter: {rank: 2}
  guard: {width: 32, num_heads: 2, feed_forward_dim: 64}
  gate: {width: 32}
  helpfulness: {width: 32, num_layers: 1, num_heads: 2, feed_forward_dim: 64}
  gppnet: {width: 32, num_blocks: 1}
  denoiser: {width: 32, num_layers: 1, num_heads: 2, feed_forward_dim: 64, dropout: 0.1}
  manifold: {num_landmarks: 128, num_eigenvectors: 8, neighbours: 10, width: 32}
  reconstruction: {width: 32}
adapter: {steps: 20, batch_size: 4, guard_batches: 1, guard_batch_size: 4, spoilt: 20, learning_rate: 3.0e-3, warmup_steps: 2}
guard: {steps: 20, batch_size: 32, learning_rate: 3.0e-3, warmup_steps: 2}
gate: {steps: 20, batch_size: 8, learning_rate: 1.0e-3, warmup_steps: 2}
gppnet: {steps: 20, batch_size: 8, learning_rate: 3.0e-3, warmup_steps: 2}
diffusion: {steps: 60, batch_size: 32, learning_rate: 3.0e-3, warmup_steps: 2, ema_decay: 0.9, safe_latents: 4096}
reconstruction: {steps: 20, batch_size: 8, learning_rate: 3.0e-3, warmup_steps: 2}
