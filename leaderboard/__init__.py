"""Whatever compares runs: tests of significance, submissions, the site and the error report."""
