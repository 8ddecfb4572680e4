#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: qemu-tree.sh TREE [LIBNPUSIM]
# Add the device to QEMU's source as hw/npu/, or bring it up to date there. Without LIBNPUSIM, only
# prepare an empty place for it.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

tree=$1 top=$setup_dir/../.. device=$1/hw/npu

[[ -f $tree/qemu-options.hx && -f $tree/hw/meson.build ]] || die "'$tree' is not QEMU's source"

mkdir -p "$device/include"
[ -e "$device/meson.build" ] || : >"$device/meson.build"
# The include path is here from the start, since adding it later would recompile all of QEMU.
grep -qx "subdir('npu')" "$tree/hw/meson.build" || cat >>"$tree/hw/meson.build" <<-EOF
	system_ss.add(declare_dependency(include_directories: 'npu/include'))
	subdir('npu')
EOF
[ $# -gt 1 ] || exit 0

# By content, not by time: the last files here may have been another checkout's.
copy() {
	rsync --recursive --checksum --delete "$@"
}
copy --exclude=/include --exclude=/libnpusim.a "$top/tools/qemu/" "$device/"
copy "$top/lib/npusim/include/" "$top/uapi/" "$device/include/"

# Meson's archives may be thin ones, which only point into the checkout.
ld -r --whole-archive "$2" -o "$device/npusim.o"
rm -f "$device/libnpusim.a"
ar rcsD "$device/libnpusim.a" "$device/npusim.o"
rm "$device/npusim.o"
