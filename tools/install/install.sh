#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: install.sh install|uninstall PREFIX
# Install what has been built, under $DESTDIR, and keep a list of it there for uninstalling.

set -euo pipefail

prefix=$2
target=${DESTDIR:-}$prefix
list=share/libnpu/installed-files
umask 022

die() {
	echo "$*" >&2
	exit 1
}

# put MODE DIRECTORY FILE...
put() {
	install -D -m "$1" -t "$stage/$2" "${@:3}"
}

stage_driver() {
	local file

	for file in Kbuild $(find drivers uapi -name '*.[ch]' ! -name '*.mod.c' -o -name Makefile); do
		put 644 "src/npu-$version/$(dirname "$file")" "$file"
	done
	sed "s/@VERSION@/$version/" tools/install/dkms.conf >"$stage/src/npu-$version/dkms.conf"
	put 644 lib/udev/rules.d tools/install/60-npu.rules
}

# tools/vm/npuvm/layout.py reads this.
stage_vm() {
	local top=lib/npu-vm built=build/vm/kernels/stock
	local kernel=$top/machine/kernels/stock

	put 755 $top/tools/vm tools/vm/{npu-vm,initramfs.sh,own-kernel.sh}
	put 755 $top/tools/setup tools/setup/module.sh
	put 644 $top/tools/vm/npuvm tools/vm/npuvm/*.py
	# Run by root, Python would leave files here that are on no list.
	sed -i '1s/$/B/' "$stage/$top/tools/vm/npu-vm"
	ln -s "../$top/tools/vm/npu-vm" "$stage/bin/"
	ln -s "../../src/npu-$version" "$stage/$top/driver"

	put 755 $top/machine build/vm/{qemu-system-x86_64,init}
	put 644 $top/machine/firmware build/vm/firmware/*
	put 644 $kernel $built/initramfs.cpio
	put 644 $kernel/module $built/module/npu.ko
	put 644 $kernel/tree $built/tree/{bzImage,vmlinux}
	put 755 $kernel/tree/source/scripts $built/tree/source/scripts/faddr2line
}

remove() {
	local file

	while IFS= read -r file; do
		rm -f -- "$target/$file"
		# Directories such as bin and share/man stay, as others may count on them.
		while file=$(dirname "$file") && [[ $file == *npu* ]]; do
			[ ! -d "$target/$file" ] || rmdir --ignore-fail-on-non-empty -- "$target/$file"
		done
	done <"$target/$list"
}

if [ "$1" = uninstall ]; then
	[ -e "$target/$list" ] || die "libnpu is not installed in $target: there is no $list"
	remove
	exit
fi

mkdir -p "$target"
[ -w "$target" ] || die "cannot write to $target: use sudo, or another PREFIX"
version=$(sed -n "s/^  version: '\(.*\)',/\1/p" meson.build)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
stage=$scratch$prefix

meson install --quiet --no-rebuild -C build/meson --destdir "$scratch"
stage_driver
for section in man1 man3; do
	[ ! -d build/man/$section ] || put 644 share/man/$section build/man/$section/*
done
if [ -e build/vm/qemu-system-x86_64 ]; then
	stage_vm
else
	echo "npu-vm is left out; to have it too, run make first" >&2
fi
mkdir -p "$stage/${list%/*}"
files=$(find "$stage" ! -type d -printf '%P\n' | sort)
printf '%s\n' "$files" $list >"$stage/$list"

[ ! -e "$target/$list" ] || remove
cp -RP --remove-destination "$stage/." "$target/"
if [ -z "${DESTDIR:-}" ] && [ "$(id -u)" -eq 0 ] && [[ $prefix =~ ^/usr(/local)?$ ]]; then
	/sbin/ldconfig
fi
echo "installed in $target" >&2
