#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: onnxruntime.sh DIR
# Leave ONNX Runtime's C headers in DIR/include.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

# A plug-in runs on the version that its headers name, and on all later ones. The API only grows, so
# the headers of any later release can name this one.
api_version=23

download() {
	start_download Debian forky
	private_apt apt-get download libonnxruntime-dev
	dpkg -x libonnxruntime-dev_*.deb .
	rm -rf ../include
	mv usr/include/onnxruntime ../include
	sed -Ei "s/^(#define ORT_API_VERSION) .*/\1 $api_version/" ../include/onnxruntime_c_api.h
}

enter "$1"
step download "downloading ONNX Runtime's headers"
rm -rf download apt
touch ready
