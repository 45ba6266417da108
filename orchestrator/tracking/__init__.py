"""Results in MLflow. Importing `store` is cheap; MLflow itself loads on first use."""
