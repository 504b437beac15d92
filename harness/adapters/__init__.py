"""Episodes for agents and harnesses that are not ours."""
