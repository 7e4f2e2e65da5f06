# The bundled adapter, trained further on the pairs that --pairs names, and then all that reads its features.
output_dir: runs/my-rewriter
start_from: bundled
stages: [adapter, gppnet, diffusion, reconstruction]
data:
  hold_out_public: false
  # A sample of the project's rows, so that the rewriter and the guard do not forget the rest.
  written: ["${here:../data/rewrites}", "${here:../data/guard}"]
  max_written: 2000
adapter: {epochs: 1, batch_size: 16, guard_batches: 1, guard_batch_size: 24, spoilt: 200, learning_rate: 1.5e-4, warmup_steps: 5}
gppnet: {epochs: 1, learning_rate: 2.0e-4, warmup_steps: 5}
diffusion: {epochs: 4, learning_rate: 3.0e-4, warmup_steps: 10}
reconstruction: {epochs: 4, warmup_steps: 10}
