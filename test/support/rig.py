"""A real node in a process of its own, and a camera and subscribers for it, over DDS."""

import array
import itertools
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Header

from sd_seg_ros.ros.messages import read_status
from support.commands import ROOT, SD_SEG
from support.frames import encode

PATIENCE_S = 120  # a first start compiles its model
SLACK_S = 0.5  # for delivery, on a machine that is busy with other things
LOST_ANSWER = "failed to send response"
_numbers = itertools.count()


def wait_for(condition, what="", timeout_s=PATIENCE_S):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.01)
    return value


def image(rgb, encoding="rgb8", padding=0, **changes):
    fields = vars(encode(rgb, encoding, padding)) | changes
    return Image(**fields | {"data": array.array("B", fields["data"])})


def pixels(message):
    dtype = np.float32 if message.encoding == "32FC1" else np.uint8
    return np.frombuffer(message.data, dtype).reshape(message.height, message.width, -1).squeeze()


class Process:
    def __init__(self, *command, **options):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=subprocess.STDOUT, **options
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def log(self):
        return self._log.read_text()

    def interrupt(self):
        self.popen.send_signal(signal.SIGINT)
        return self.popen.wait(PATIENCE_S)

    def close(self):
        """Gently first: a killed process leaves its shared memory behind."""
        self.popen.terminate()
        try:
            self.popen.wait(5)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            self.popen.wait()
        print(self.log)
        self._folder.cleanup()


class Rig:
    """Without `namespace`, it takes one that no other rig has."""

    def __init__(
        self, parameters=None, namespace=None, command=(*SD_SEG, "node"), args=(), name="perception"
    ):
        self.name = name
        number = next(_numbers)
        self.namespace = namespace or f"/robot{number}/seg"
        self.camera_topic = f"/camera{number}/image_raw"
        self.node = rclpy.create_node(f"rig{number}")
        self.heard = defaultdict(partial(deque, maxlen=2000))  # (time, message), by topic
        self._subscriptions = []
        self.listen("unsafe", Bool)
        self.listen("fault", Bool)
        self.listen("status", DiagnosticArray)
        self.listen("/diagnostics", DiagnosticArray)
        self._subscriptions.clear()  # those four stay
        self._setter = self.client(SetParameters, "set_parameters")
        self._getter = self.client(GetParameters, "get_parameters")
        self.camera = self._stream = None
        self._closing = False
        self._spinner = threading.Thread(target=self._spin)
        self._spinner.start()

        words = ["--ros-args", "-r", f"image:={self.camera_topic}", *args]
        words += [] if namespace == "/seg" else ["-r", f"__ns:={self.namespace}"]
        for key, value in {"device": "cpu", **(parameters or {})}.items():
            words += ["-p", f"{key}:={value}"]
        self.process = Process(*command, *words)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop_stream()
        self.process.close()
        self._closing = True
        self._spinner.join()
        self.node.destroy_node()

    def _spin(self):
        executor = SingleThreadedExecutor()
        executor.add_node(self.node)
        while not self._closing:
            with suppress(InvalidHandle):  # the test's thread has just destroyed a camera
                executor.spin_once(timeout_sec=0.05)

    @property
    def network_pid(self):
        return wait_for(psutil.Process(self.process.popen.pid).children)[0].pid

    def client(self, kind, service):
        return self.node.create_client(kind, f"{self.namespace}/{self.name}/{service}")

    def listen(self, topic, kind=Image):
        if kind is Image:
            self.heard[topic] = deque(maxlen=30)
        name = topic if topic.startswith("/") else f"{self.namespace}/{topic}"
        subscription = self.node.create_subscription(
            kind, name, lambda message: self.heard[topic].append((time.monotonic(), message)), 10
        )
        self._subscriptions.append(subscription)

    def stop_listening(self):
        """Ends what `listen` began. The node would go on making those images."""
        while self._subscriptions:
            self.node.destroy_subscription(self._subscriptions.pop())

    def since(self, topic, start=0.0):
        return [message for at, message in list(self.heard[topic]) if at >= start]

    def next(self, topic, condition=lambda message: True, start=None):
        start = time.monotonic() if start is None else start
        return wait_for(lambda: [m for m in self.since(topic, start) if condition(m)], topic)[0]

    def connect_camera(self, reliable=True, kind=Image, suffix=""):
        self.disconnect_camera()
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=1, reliability=policy)
        self.camera = self.node.create_publisher(kind, self.camera_topic + suffix, qos)

    def disconnect_camera(self):
        self.stop_stream()
        if self.camera is not None:
            self.node.destroy_publisher(self.camera)
        self.camera = None

    def stream(self, messages, rate_hz=10, stamp=None, frame_id="camera_optical", dead=False):
        """Sends the messages, or RGB frames, round and round until the next call.

        Several frames get a little noise each time, as from a sensor, unless the camera is `dead`.
        """
        noisy = not dead and len(messages) > 1 and isinstance(messages[0], np.ndarray)
        random = np.random.default_rng(next(_numbers))  # the same noise again would be a loop
        self.stop_stream()
        if self.camera is None:
            self.connect_camera()
        messages = [image(m) if isinstance(m, np.ndarray) else m for m in messages]
        stamp = stamp or (lambda: self.node.get_clock().now().to_msg())
        done, self.stamps = threading.Event(), []

        def send():
            for message in itertools.cycle(messages):
                if noisy:
                    values = np.frombuffer(message.data, np.uint8)
                    values[random.integers(len(values), size=len(values) // 60)] ^= 1
                message.header = Header(stamp=stamp(), frame_id=frame_id)
                self.stamps.append(message.header.stamp)
                self.camera.publish(message)
                if done.wait(1 / rate_hz):
                    return

        self._stream = threading.Thread(target=send), done
        self._stream[0].start()

    def stop_stream(self):
        if self._stream:
            self._stream[1].set()
            self._stream[0].join()
        self._stream = None

    def verdicts(self, start=0.0):
        mine = f"{self.namespace}/perception"
        return [
            read_status(m)[0] for m in self.since("/diagnostics", start) if m.status[0].name == mine
        ]

    def wait_for_reason(self, reason, start=None):
        start = time.monotonic() if start is None else start
        return wait_for(lambda: [v for v in self.verdicts(start) if reason in v.reasons], reason)[0]

    def wait_until_safe(self):
        self.next("unsafe", lambda message: not message.data)

    def seconds_until(self, topic, start):
        """From `start` to the first true on a flag."""
        self.next(topic, lambda message: message.data, start)
        return next(at for at, m in list(self.heard[topic]) if at >= start and m.data) - start

    def longest_silence(self, start):
        times = [at for at, _ in list(self.heard["unsafe"]) if at >= start]
        return np.diff([start, *times, time.monotonic()]).max()

    def call(self, client, request):
        """Asks again if Fast DDS says that it dropped the answer, not yet knowing the client."""
        assert client.wait_for_service(PATIENCE_S)
        lost, future = self.process.log.count(LOST_ANSWER), client.call_async(request)
        wait_for(
            lambda: future.done() or self.process.log.count(LOST_ANSWER) > lost, client.srv_name
        )
        return future.result() if future.done() else self.call(client, request)

    def ask(self, client, request):
        """For a request that changes nothing. It may first go to a node that was just killed."""
        futures = []

        def answers():
            futures.append(client.call_async(request))
            time.sleep(0.05)
            return [each.result() for each in futures if each.done()]

        return wait_for(answers, client.srv_name)[0]

    def get(self, name):
        return self.ask(self._getter, GetParameters.Request(names=[name])).values[0]

    @contextmanager
    def parameters(self, values):
        """Changes live parameters for the length of a block, so that tests can share a node."""
        earlier = {name: parameter_value_to_python(self.get(name)) for name in values}
        try:
            for name, value in values.items():
                assert self.set(name, value).successful
            yield self
        finally:
            for name, value in earlier.items():
                assert self.set(name, value).successful

    def set(self, name, value):
        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        return self.call(self._setter, request).results[0]


def sabotaged_rig(order, parameters, args=()):
    """A node whose engine misbehaves as the file `order` says."""
    order.write_text("")
    command = (sys.executable, ROOT / "test/support/sabotaged_node.py", order)
    return Rig(parameters, command=command, args=args)
