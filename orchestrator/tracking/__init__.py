"""Results in MLflow. Only the writer's process imports MLflow itself."""
