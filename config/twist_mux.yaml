# twist_mux after the planner, so that a blind robot can still be driven home by hand. Remap its
# `cmd_vel_out` to the base's topic. Add no other input: it would drive the robot if the planner died.
# The base must stop when commands cease.
twist_mux:
  ros__parameters:
    # Jazzy's twist_mux is stamped by default, and Humble's never. Set what your base takes: the
    # planner follows.
    use_stamped: false
    topics:
      teleoperation:
        topic: cmd_vel_teleop
        timeout: 0.5
        priority: 100
      guarded:  # the planner's output
        topic: cmd_vel_safe
        timeout: 0.5
        priority: 60
