#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: qemu.sh DIR
# Build QEMU in DIR from Debian's source, with an empty hw/npu/ for qemu-device.sh to fill.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=tools/setup/qemu.conf
. "$setup_dir/qemu.conf"

download() {
	start_download Debian "$suite"
	private_apt apt-get source --download-only qemu
	compgen -G "qemu_$series.*.dsc" || die "$suite no longer has QEMU $series"
	# This QEMU needs a newer Meson than the host has.
	private_apt apt-get download meson python3-pycotap seabios qemu-system-data
}

unpack() {
	local deb file

	rm -rf src root firmware
	dpkg-source --no-check --no-copy -x download/qemu_*.dsc src
	for deb in download/*.deb; do
		dpkg -x "$deb" root
	done
	mkdir firmware
	for file in "${firmware[@]}"; do
		cp "$(find root -type f -name "$file" -print -quit)" firmware/
	done

	# Debian's source has no firmware images, and these rules would unpack them.
	: >src/pc-bios/meson.build
	# Its tests need those images, and would double the time that configuring takes.
	: >src/tests/meson.build
	printf 'CONFIG_%s=y\n' "${devices[@]}" >src/configs/devices/x86_64-softmmu/npu.mak
	mkdir -p src/hw/npu/include
	: >src/hw/npu/meson.build
	echo "subdir('npu')" >>src/hw/meson.build
}

configure() {
	rm -rf build
	mkdir build
	cd build
	# An include path added later would recompile all of QEMU.
	../src/configure --python=/usr/bin/python3 "${options[@]}" --with-devices-x86_64=npu \
		--extra-cflags="-idirafter ../src/hw/npu/include"
}

compile() {
	ninja_with_progress -C build qemu-system-x86_64
	rm -rf download apt
}

enter "$1"
export PYTHONPATH=$PWD/root/usr/lib/python3/dist-packages
step download "downloading QEMU $series"
step unpack "unpacking QEMU"
step configure "configuring QEMU"
step compile "compiling QEMU (a few minutes, once)"
touch ready
