# The bundled rewriter, trained further on the pairs that --pairs names. The guard stays as it is.
output_dir: runs/my-rewriter
start_from: bundled
stages: [autoencoder, diffusion, decoder]
data:
  hold_out_public: false
  written: ["${here:../data/rewrites}"]  # a sample of the project's pairs, so that it does not forget the rest
  max_written: 1000
autoencoder:
  epochs: 1
  vague_share: 0.55
  batch_size: 32
  learning_rate: 3.0e-4
  warmup_steps: 10
diffusion:
  plan_only: true
  marked_share: 0.8
  epochs: 4
  batch_size: 16
  learning_rate: 5.0e-4
  warmup_steps: 20
decoder:
  epochs: 2
  learning_rate: 3.0e-4
  warmup_steps: 10
