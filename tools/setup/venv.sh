#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: venv.sh DIR REQUIREMENTS
# Create a Python environment in DIR, with the packages that the file REQUIREMENTS pins.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

requirements=$(realpath "$2")

install() {
	rm -rf bin lib
	/usr/bin/python3 -m venv .
	bin/pip install --no-compile --only-binary :all: -r "$requirements"
}

enter "$1"
step install "installing the Python packages of $2"
touch ready
