"""What people look at: the console that the service serves, and reports, which are drawn by the same scripts."""
