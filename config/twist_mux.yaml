# twist_mux after the planner, so that a blind robot can still be driven home by hand. Remap its
# `cmd_vel_out` to the base's topic.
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
      guarded:  # the planner's output. It is above the lock, or its zeros would be dropped
        topic: cmd_vel_safe
        timeout: 0.5
        priority: 60
      navigation:  # a command that has not passed the planner
        topic: cmd_vel_checked
        timeout: 0.5
        priority: 10
    locks:
      # A lock sends no zero, so without the planner the base must stop when commands cease.
      perception:
        # Not /seg/unsafe: a robot that stops on doubt keeps its view, and never moves again.
        topic: /seg/fault
        timeout: 0.5  # silence locks too; 0.0 would never expire
        priority: 50
