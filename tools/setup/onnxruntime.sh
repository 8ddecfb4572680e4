#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: onnxruntime.sh DIR
# Leave ONNX Runtime's C headers in DIR/include. A plug-in runs on their version and all later ones.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

download() {
	start_download Debian forky
	private_apt apt-get download libonnxruntime-dev
	dpkg -x libonnxruntime-dev_*.deb .
	rm -rf ../include
	mv usr/include/onnxruntime ../include
}

enter "$1"
step download "downloading ONNX Runtime's headers"
rm -rf download apt
touch ready
