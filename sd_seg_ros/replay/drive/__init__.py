"""A recording with the robot's other sensors: TF, odometry, camera_info, depth and lidar."""
