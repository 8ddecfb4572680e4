#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: kernel.sh DIR
# Unpack Debian's kernel in DIR. Nothing is installed, since that would rewrite the host's /boot.
#
# DIR then holds what npu-vm and the Makefile expect of any guest kernel:
#   bzImage    the kernel
#   vmlinux    the same, uncompressed
#   modules/   its modules, with modules.dep
#   headers/   the tree to build modules against
#   source/    the few files of the source that kernel.conf lists

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=tools/setup/kernel.conf
. "$setup_dir/kernel.conf"

# The kernel packages that the given ones depend on directly.
dependencies() {
	private_apt apt-cache depends --important "$@" | awk '$2 ~ /^linux-/ { print $2 }'
}

download() {
	local image headers

	start_download Debian-Security "$suite"
	image=$(dependencies "linux-image-$series-amd64")
	headers=$(dependencies "linux-headers-$series-amd64")
	dependencies "$headers" | grep -v ^linux-image | mapfile -t tools
	private_apt apt-get download "$image" "$headers" "${tools[@]}" "linux-source-$series"
}

unpack_source() {
	unpack_kernel_source "$series" "${source_files[@]/#/linux-source-$series/}"
}

unpack_binaries() {
	local deb release

	rm -rf root
	for deb in download/linux-{image,headers,kbuild}-*.deb; do
		dpkg -x "$deb" root
	done
	release=$(basename root/boot/vmlinuz-*)
	release=${release#vmlinuz-}

	ln -sfn "root/boot/vmlinuz-$release" bzImage
	source/scripts/extract-vmlinux bzImage >vmlinux
	# That script succeeds even when it lacks the decompressor.
	[ -s vmlinux ] || die "cannot decompress the kernel"

	/sbin/depmod -b root "$release"
	ln -sfn "root/lib/modules/$release" modules

	# The package expects to be installed in /usr/src.
	sed -i "s|/usr/src/|$PWD/root/usr/src/|g" "root/usr/src/linux-headers-$release/Makefile"
	ln -sfn "root/usr/src/linux-headers-$release" headers
	# With this file there, Kbuild would need pahole to give each module BTF.
	rm -f headers/vmlinux
}

shopt -s lastpipe
enter "$1"
step download "downloading Linux $series"
step unpack_source "unpacking the kernel's test harness and scripts"
step unpack_binaries "unpacking the kernel and its headers"
rm -rf download apt
touch ready
