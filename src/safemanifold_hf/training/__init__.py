"""Training: the autoencoder stage, the manifold, the diffusion stage, then the guard."""
