"""Rules, domains, distractors, the episode builder and its certificates."""
