"""The audit: evidence that a suite's scores mean what they claim."""
