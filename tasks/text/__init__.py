"""Plain text: tokens, sentences, haystacks and the files that users write."""
