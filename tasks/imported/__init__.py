"""Episodes and distractors from real history: git repositories, and the logs of agents."""
