"""Key and outcome in, verdict out."""
