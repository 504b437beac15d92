"""`rulekeep find-limit`: where along a dial accuracy falls to a threshold."""
