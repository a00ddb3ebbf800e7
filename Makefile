# The ROS wheels that `make demo` and `make test` use exist for Python 3.10 to 3.12, on Linux.
PYTHON ?= python3
INSTALL ?= $(@D)/bin/pip install --use-pep517 --no-compile
# One worker for each core. An idle worker takes over a block of the tests that another has left.
PARALLEL ?= -n auto --dist worksteal
SOURCE ?= street
export SOURCE

# A sourced ROS would mix its own Python packages and libraries with the wheels'.
unexport PYTHONPATH AMENT_PREFIX_PATH ROS_DISTRO RMW_IMPLEMENTATION
ifdef ROS_DISTRO
unexport LD_LIBRARY_PATH
endif

# Packages are installed uncompiled, since few modules are ever imported. Those must then be cached
# on first use, or every node that starts compiles torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test test-oldest lint cuda-report

setup: .venv/ready

.venv/ready: setup.py
	@$(PYTHON) -c 'import sys; (3, 10) <= sys.version_info[:2] <= (3, 12) or \
		sys.exit("this needs Python 3.10 to 3.12: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	VIRTUAL_ENV=$(@D) $(INSTALL) torch==2.14.1 torchvision==0.29.1 --editable '.[ros,test,lint]'
	touch $@

demo: setup
	.venv/bin/sd-seg demo "$$SOURCE"

test: setup
	.venv/bin/pytest $(PARALLEL) $(TESTS)

# The core and the nodes as on a robot with Humble, though with Jazzy's rclpy, which has wheels.
test-oldest: .venv-oldest/ready
	.venv-oldest/bin/pytest $(PARALLEL) -m 'not newest_only' \
		$(addprefix test/,network inference safety calibration media views costmap released ros) \
		test/cli/test_installed.py

# What rosdep installs on Ubuntu 22.04. The README's own steps follow, and must leave it as it is.
UBUNTU = numpy==1.21.5 opencv-python-headless==4.5.4.60 pillow==9.0.1 psutil==5.9.0 tabulate==0.8.9
.venv-oldest/ready: setup.py README.md
	python3.10 -m venv .venv-oldest
	VIRTUAL_ENV=$(@D) $(INSTALL) $(UBUNTU) pyyaml colcon-python-setup-py colcon-ros \
		torch==2.3.1 torchvision==0.18.1 'ros-rclpy[fastrtps]==7.1.6' ros-std-srvs==5.3.6 \
		$(foreach m,diagnostic geometry nav sensor std,ros-$m-msgs==5.3.6) \
		av hypothesis pytest pytest-xdist rosbags zstandard
	. $(@D)/bin/activate && grep '^pip install' README.md | sh -e
	test $$($(@D)/bin/pip freeze | grep -cix $(addprefix -e ,$(UBUNTU))) = $(words $(UBUNTU))
	VIRTUAL_ENV=$(@D) $(INSTALL) --no-deps --editable .
	touch $@

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

# On a machine with a GPU: the benchmarks and then the CUDA tests, as three files in $(OUT).
# BIN may name another environment's programs. Without a network, set SD_SEG_BACKBONE_DIR.
OUT ?= runs/cuda
BIN ?= .venv/bin
cuda-report: $(if $(filter .venv/bin,$(BIN)),setup)
	mkdir -p $(OUT)
	$(BIN)/python -m sd_seg_ros bench --device cuda --json --no-memory --rounds 3 --passes 10 \
		$(addprefix --model ,vista vista_fast sprint lite medium) >$(OUT)/calls.json
	-$(BIN)/python -m sd_seg_ros bench --device cuda --json --node --model vista --size 1280x720 \
		--rate 60 --seconds 10 >$(OUT)/node.json
	$(BIN)/python -m pytest test/inference/test_cuda.py --junitxml $(OUT)/tests.xml
