"""The latent-association domain, after the NoLiMa protocol."""
