"""What llama-bench prints, for the runner that starts it and the readers of its old logs."""
