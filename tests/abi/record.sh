#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: record.sh DIR [COMPILER_FLAG]...
# Describe the binary interfaces in DIR: libnpu.abi, libnpu.txt and uapi.txt.

set -euo pipefail
export LC_ALL=C

dir=$(realpath "$1")
shift
cd "$(dirname "$0")/../.."
object=$(mktemp)
trap 'rm -f "$object"' EXIT

# layout HEADER...: their structures and constants, which need not appear in any function's type.
layout() {
	local -a compile=(cc "${flags[@]}" "${@/#/-include}" -xc /dev/null)

	"${compile[@]}" -c -g -fno-eliminate-unused-debug-types -o "$object"
	pahole --sort "$object" | sed -En '/^(struct|union) (drm_)?npu_/,/^}/p' |
		grep -vE '^\s*(/\*|$)' | tr -s ' '
	readelf --debug-dump=info "$object" | awk '/DW_AT_name/ { name = $NF }
		/DW_AT_const_value/ && name ~ /NPU_/ { print name, "=", $NF }' | sort
	"${compile[@]}" -E -dM | grep -E '^#define (DRM_|DRM_IOCTL_)?NPU_\w+ \S' | sort
}

read -ra flags < <(pkg-config --cflags libdrm)
# The kernel's headers for x86-64 serve i386 too.
flags+=(-Iuapi -Ilib/npu/include -idirafter /usr/include/x86_64-linux-gnu -ffreestanding "$@")

layout uapi/*/*.h >"$dir/uapi.txt"
layout npu.h >"$dir/libnpu.txt"
abidw --headers-dir lib/npu/include --drop-private-types --exported-interfaces-only \
	--drop-undefined-syms --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
	--suppressions tests/abi/private.suppr --type-id-style hash \
	--out-file "$dir/libnpu.abi" build/meson/lib/npu/libnpu.so
