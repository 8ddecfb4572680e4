#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: igt.sh PROGRAM...
# In npu-vm's guest, run IGT's tests on the NPU and count their subtests. A skip is a failure.

set -euo pipefail

[ -n "${NPU_VM_MODULE:-}" ] || {
	echo "this replaces /dev/dri, so it only runs in npu-vm: use make igt" >&2
	exit 1
}

# IGT only opens /dev/dri/, where it must find nothing else.
rm -rf /dev/dri
mkdir /dev/dri
ln -s ../accel/accel0 /dev/dri/card0
ln -s ../accel/accel0 /dev/dri/renderD128
export IGT_FORCE_DRIVER=npu

passed=0 failed=0
for program; do
	echo "== ${program##*/}"
	status=0
	"$program" 2>&1 | tee /tmp/igt.log || status=$?
	good=$(grep -cE '^(Subtest .*: )?SUCCESS' /tmp/igt.log || true)
	bad=$(grep -cE '^(Subtest .*: )?(FAIL|SKIP|CRASH)' /tmp/igt.log || true)
	if [ "$bad" -eq 0 ] && { [ "$status" -ne 0 ] || [ "$good" -eq 0 ]; }; then
		bad=1
	fi
	passed=$((passed + good)) failed=$((failed + bad))
done
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
