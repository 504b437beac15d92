"""Tables, comparisons and the HTML report."""
