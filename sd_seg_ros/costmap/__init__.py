"""From labels to a grid, a clearance and a safe speed. It knows nothing of ROS."""
