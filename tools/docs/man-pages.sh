#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: man-pages.sh KERNEL_DOC DIR
# Write a man page for each call and type of libnpu into DIR, from the comments in its headers.

set -euo pipefail

rm -rf "$2"
mkdir -p "$2"
# The script writes for the kernel's section 9, and one page after the other.
"$1" -man -Werror lib/npu/include/libnpu/*.h | DIR=$2 awk -F'"' '
	/^\.TH / {
		name = $3 ~ /^ 9 $/ && $4 ~ /npu_/ ? $4 : $2
		page = ENVIRON["DIR"] "/" name
		sub(/(struct|enum) npu_/, "npu_", page)
		sub(/^(struct|enum) /, "", name)
		print ".TH \"" name "\" 3 \"" $6 "\" libnpu \"libnpu manual\"" >(page = page ".3")
		next
	}
	/^(struct|enum) npu_[a-z0-9_]+ \\- / { sub(/^(struct|enum) /, "") }
	{ print >page }'
