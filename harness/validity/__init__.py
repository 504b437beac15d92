"""The audit: a second derivation of every certificate, and honest attempts at cheating."""
