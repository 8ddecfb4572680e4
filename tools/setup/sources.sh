#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: sources.sh DIR
# Get what "make test-install" builds from: Debian's QEMU and Linux, in the form of upstream's
# release tarballs, and libraries for other architectures.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=tools/setup/sources.conf
. "$setup_dir/sources.conf"

# qemu SERIES: leave qemu-SERIES.tar, with the firmware that Debian leaves out.
qemu() {
	local deb file tree=qemu-$1

	start_download Debian "${qemu_suites[$1]}"
	private_apt apt-get source --download-only qemu
	compgen -G "qemu_$1.*.dsc" || die "${qemu_suites[$1]} no longer has QEMU $1"
	private_apt apt-get download seabios qemu-system-data
	dpkg-source --no-check --no-copy -x qemu_*.dsc "$tree"
	for deb in *.deb; do
		dpkg -x "$deb" root
	done
	# shellcheck source=tools/setup/qemu.conf
	. "$setup_dir/qemu.conf"
	for file in "${firmware[@]}"; do
		cp "$(find root -type f -name "$file" -print -quit)" "$tree/pc-bios/"
	done
	tar -cf "../$tree.tar" --exclude="$tree/debian" --exclude="$tree/.pc" "$tree"
}

qemu_10() {
	qemu 10.0
}

qemu_11() {
	qemu 11.1
}

# Debian also leaves out the Python packages that QEMU's build needs.
wheels() {
	local tree

	/usr/bin/python3 -m venv download/python
	for tree in "${!qemu_suites[@]}"; do
		tree=qemu-$tree
		tar -xOf "$tree.tar" "$tree/pythondeps.toml" |
			sed -En 's/^"?(meson|pycotap|qemu\.qmp)"? .*installed = "([^"]*)".*/\1==\2/p' |
			xargs download/python/bin/pip download --only-binary :all: \
				--dest "download/$tree/python/wheels" pycotap setuptools wheel
		tar -rf "$tree.tar" -C download "$tree/python/wheels"
	done
}

linux() {
	start_download Debian-Security "$linux_suite"
	private_apt apt-get download "linux-source-$linux_series"
	dpkg --fsys-tarfile linux-source-*.deb |
		tar -xO "./usr/src/linux-source-$linux_series.tar.xz" >../linux.tar.xz
}

libraries() {
	local architecture deb

	for architecture in "${architectures[@]}"; do (
		start_download Debian "$libdrm_suite" "$architecture"
		private_apt apt-get download libdrm2 libdrm-dev libcsv3 libcsv-dev
		for deb in *.deb; do
			dpkg -x "$deb" "../$architecture"
		done
	); done
}

enter "$1"
step linux "downloading Linux $linux_series"
step qemu_11 "downloading QEMU 11.1"
step qemu_10 "downloading QEMU 10.0"
step wheels "downloading QEMU's Python packages"
step libraries "downloading libraries for ${architectures[*]}"
rm -rf download apt
touch ready
