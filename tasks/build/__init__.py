"""How an episode is built: rules, examples, queries, layout and the certificate."""
