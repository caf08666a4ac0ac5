"""Static pages: the public site, and the local error report."""
