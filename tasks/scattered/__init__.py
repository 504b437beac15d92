"""`--evidence scattered`: rules are shown an input or two at a time among many procedures."""
