#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: own-kernel.sh BUILD DRIVER_SOURCE INIT DIR
# Make DIR into what build/vm/kernels/NAME is, for the kernel that somebody has built in BUILD.

set -euo pipefail

build=$1 driver_source=$2 init=$3 dir=$4
tools=$(dirname "$(realpath "$0")")/..

die() {
	echo "npu-vm: $*" >&2
	exit 1
}

# require VALUES NAME...
require() {
	local name

	for name in "${@:2}"; do
		grep -qx "CONFIG_$name=[$1]" "$build/.config" || missing+=" CONFIG_$name=y"
	done
}

for file in .config arch/x86/boot/bzImage; do
	[ -e "$build/$file" ] || die "$build has no $file: it is not a finished build of Linux for x86"
done
missing=
require y 64BIT ACPI BINFMT_ELF BLK_DEV_INITRD CGROUPS DEBUG_FS DEVTMPFS DRM_ACCEL INET MODULES \
	PCI_MSI PROC_FS SERIAL_8250_CONSOLE SYSFS TMPFS TRACING UNIX98_PTYS VIRTIO_CONSOLE VIRTIO_PCI
require ym 9P_FS DRM_VGEM NET_9P_VIRTIO
[ -z "$missing" ] || die "the kernel in $build needs:$missing"
[ -e "$build/modules.order" ] || die "run 'make modules' in $build"

mkdir -p "$dir"
exec {lock}>"$dir/.lock"
flock "$lock"
if [ -e "$dir/initramfs.cpio" ] && [ -z "$(find "$build"/{vmlinux,modules.order} "$init" \
	"$driver_source"/{drivers,uapi} -newer "$dir/initramfs.cpio" -print -quit)" ] &&
	[ ! "$build/drivers/accel/npu/npu.ko" -nt "$dir/initramfs.cpio" ]; then
	exit 0
fi

release=$(cat "$build/include/config/kernel.release")
tree=$dir/tree
modules=$tree/root/lib/modules/$release
rm -rf "$tree" "$dir/initramfs.cpio" "$dir/module/npu.ko"
mkdir -p "$modules/kernel" "$dir/module"
ln -s "$build/arch/x86/boot/bzImage" "$build/vmlinux" "$tree/"
ln -s "$modules" "$tree/modules"
# A build that is apart from its source has a link to it.
ln -s "$(realpath -eq "$build/source" || echo "$build")" "$tree/source"

sed 's/\.o$/.ko/' "$build/modules.order" | while read -r module; do
	mkdir -p "$modules/kernel/${module%/*}"
	ln -s "$build/$module" "$modules/kernel/$module"
	echo "kernel/$module"
done >"$modules/modules.order"
sed 's|^\(kernel/\)\?|kernel/|' "$build/modules.builtin" >"$modules/modules.builtin"
cp "$build/modules.builtin.modinfo" "$modules/"
/sbin/depmod -b "$tree/root" "$release"

driver=("$dir/module/npu.ko")
case $(sed -n 's/^CONFIG_DRM_ACCEL_NPU=//p' "$build/.config") in
y) driver=() ;;
m) cp "$build/drivers/accel/npu/npu.ko" "$dir/module/" ;;
*) env -C "$driver_source" "$tools/setup/module.sh" "$build" "$dir/module" ;;
esac
"$tools/vm/initramfs.sh" "$dir/initramfs.cpio" "$tree" "$init" "${driver[@]}"
