#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: qemu.sh DIR [SOURCE [OPTION]...]
# Build QEMU in DIR from SOURCE or from Debian's, with an empty hw/npu/ for qemu-device.sh to fill.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=tools/setup/qemu.conf
. "$setup_dir/qemu.conf"

source=${2:-}
options+=("${@:3}")

download() {
	start_download Debian "$suite"
	private_apt apt-get source --download-only qemu
	compgen -G "qemu_$series.*.dsc" ||
		die "$suite no longer has QEMU $series: name another source with QEMU_SRC"
	# This QEMU needs a newer Meson than the host has.
	private_apt apt-get download meson python3-pycotap seabios qemu-system-data
}

unpack() {
	local deb file images=root

	rm -rf src root firmware
	if [ -n "$source" ]; then
		unpack_release "$source" src
		images=src/pc-bios
	else
		dpkg-source --no-check --no-copy -x download/qemu_*.dsc src
		for deb in download/*.deb; do
			dpkg -x "$deb" root
		done
	fi
	"$setup_dir/qemu-tree.sh" src
	mkdir firmware
	for file in "${firmware[@]}"; do
		find "$images" -type f -name "$file" -exec cp {} firmware/ \; -quit
		[ -e "firmware/$file" ] || die "QEMU's source has no pc-bios/$file"
	done

	# Debian's source has no firmware images, and these rules would unpack them.
	: >src/pc-bios/meson.build
	# Its tests need those images, and would double the time that configuring takes.
	: >src/tests/meson.build
	printf 'CONFIG_%s=y\n' "${devices[@]}" >src/configs/devices/x86_64-softmmu/npu.mak
}

configure() {
	rm -rf build
	mkdir build
	cd build
	../src/configure --python=/usr/bin/python3 "${options[@]}" --with-devices-x86_64=npu
}

compile() {
	ninja_with_progress -C build qemu-system-x86_64
	rm -rf download apt
}

enter "$1"
export PYTHONPATH=$PWD/root/usr/lib/python3/dist-packages${PYTHONPATH:+:$PYTHONPATH}
[ -n "$source" ] || step download "downloading QEMU $series"
step unpack "unpacking ${source:-QEMU}"
step configure "configuring QEMU"
step compile "compiling QEMU (a few minutes, once)"
touch ready
