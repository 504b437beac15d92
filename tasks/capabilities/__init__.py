"""What an episode tests. `--task` names a capability, and no other code asks which it is."""
