"""Training: the autoencoder stage, the manifold, then the diffusion stage."""
