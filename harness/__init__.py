"""rulekeep tests whether models and agents can infer a rule, keep it, chain it and revise it."""
