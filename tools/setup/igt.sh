#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: igt.sh DIR
# Build some of IGT's tests from Debian's source, whose binary package has none, into DIR/tests/.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=tools/setup/igt.conf
. "$setup_dir/igt.conf"

download() {
	start_download Debian "$suite"
	private_apt apt-get source --download-only intel-gpu-tools
}

configure() {
	rm -rf src build
	dpkg-source --no-check --no-copy -x download/*.dsc src
	meson setup build src --auto-features=disabled --buildtype=plain -Dtests=enabled \
		-Dlibdrm_drivers=
}

compile() {
	ninja_with_progress -C build "${tests[@]/#/tests/}"
	mkdir -p tests
	ln -sfr "${tests[@]/#/build/tests/}" tests/
	rm -rf download apt
}

enter "$1"
step download "downloading IGT"
step configure "configuring IGT"
step compile "compiling IGT (a minute or two, once)"
touch ready
