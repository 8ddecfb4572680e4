#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: packages.sh GROUP...
# Install the packages of these groups in packages.txt that the host lacks. Nothing else needs root.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

mapfile -t wanted < <(awk -v groups=" $* " 'NF && index(groups, " " $1 " ") { print $2 }' \
	"$setup_dir/packages.txt")
command -v dpkg-query >/dev/null ||
	die "this needs Debian 12, where it would install: ${wanted[*]}"

mapfile -t missing < <(printf '%s\n' "${wanted[@]}" | grep -vxFf <(
	dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'
) | grep .)
[ ${#missing[@]} -gt 0 ] || exit 0

sudo=()
[ "$(id -u)" -eq 0 ] || sudo=(sudo)
install=(apt-get install -y --no-install-recommends "${missing[@]}")
say "${sudo[*]:+sudo }${install[*]}"

log=$(mktemp)
trap 'rm -f "$log"' EXIT
as_root() {
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive "$@" >>"$log" 2>&1
}

# Neither is fatal: the first finishes an interrupted installation, unless apt is at work on
# another, and the second fails for any one dead source.
as_root dpkg --configure --pending || true
as_root apt-get update || true
if ! as_root "${install[@]}" -o DPkg::Lock::Timeout=300; then
	tail -n 20 "$log" >&2
	die "cannot install packages. As root, run: ${install[*]}"
fi
