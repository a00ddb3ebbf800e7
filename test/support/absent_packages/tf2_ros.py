"""Stands in for tf2_ros, which has no wheel. It knows the newest pose of each direct link."""

from geometry_msgs.msg import TransformStamped


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self):
        self.links = {}

    def clear(self):
        self.links.clear()

    def lookup_transform(self, target_frame, source_frame, time):
        link = self.links.get((target_frame, source_frame))
        static = link is not None and not link.header.stamp.sec
        if link is None or not (static or time.nanoseconds == 0):
            raise TransformException("unknown, or it would require extrapolation")
        return link


class TransformListener:
    def __init__(self, buffer, node):
        def keep(link):
            buffer.links[link.header.frame_id, link.child_frame_id] = link

        node.create_subscription(TransformStamped, "links", keep, 10)
