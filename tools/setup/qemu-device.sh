#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: qemu-device.sh DIR LIBNPUSIM OUTPUT
# Link this checkout's device into the QEMU that qemu.sh built in DIR. Checkouts take turns with
# that tree, and each takes its own binary away.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

top=$PWD
libnpusim=$(realpath "$2")
output=$(realpath -m "$3")

enter "$1"
export PYTHONPATH=$PWD/root/usr/lib/python3/dist-packages
device=src/hw/npu

# By content, not by time: the last files here may have been another checkout's.
copy() {
	rsync --recursive --checksum --delete "$@"
}
copy --exclude=/include --exclude=/libnpusim.a "$top/tools/qemu/" $device/
copy "$top/lib/npusim/include/" "$top/uapi/" $device/include/

# Meson's archives may be thin ones, which only point into the checkout.
ld -r --whole-archive "$libnpusim" -o npusim.o
rm -f $device/libnpusim.a
ar rcsD $device/libnpusim.a npusim.o

status=0
ninja -C build qemu-system-x86_64 >device.log 2>&1 || status=$?
# Leave out Meson's report, and name the files that the user edits.
sed -En -e 's|\.\./src/hw/npu/([^/:]*:)|tools/qemu/\1|' \
	-e '/^FAILED|ERROR|: (In function|warning|error)/,${/^(cc |\[[0-9]+\/)/!p}' device.log >&2
[ "$status" -eq 0 ] || die "building the QEMU device failed; the log is $PWD/device.log"
if [ -n "${CI:-}" ] && grep -q 'hw/npu/.*: warning:' device.log; then
	# Or the next run would compile nothing, and pass.
	touch $device/*.c
	die "the QEMU device compiles with warnings"
fi
mv build/qemu-system-x86_64 "$output.tmp"
mv "$output.tmp" "$output"
