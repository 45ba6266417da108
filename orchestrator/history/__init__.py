"""Many runs as series over commits or time, with their change points."""
