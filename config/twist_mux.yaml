# Locks out navigation while there is no usable picture. A lock sends no zero, so the base must
# stop by itself when commands cease.
twist_mux:
  ros__parameters:
    topics:
      navigation:
        topic: cmd_vel_checked
        timeout: 0.5
        priority: 10
      teleoperation:  # above the lock, so that a blind robot can still be driven home
        topic: cmd_vel_teleop
        timeout: 0.5
        priority: 100
    locks:
      perception:
        # Not /seg/unsafe: a robot that stops on doubt keeps its view, and never moves again.
        topic: /seg/fault
        timeout: 0.5  # silence locks too; 0.0 would never expire
        priority: 50
