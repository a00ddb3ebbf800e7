"""Labels and uncertainty, projected onto flat ground. It knows nothing of ROS."""
