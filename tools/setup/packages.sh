#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: packages.sh GROUP...
# Install the packages of these groups in packages.txt that the host lacks. Nothing else needs root.
# On a host other than Debian 12, only name what is missing.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

mapfile -t lines < <(awk -v groups=" $* " 'NF && index(groups, " " $1 " ") { print $2, $3 }' \
	"$setup_dir/packages.txt")

host_has() {
	case $1 in
	*.pc) pkg-config --exists "${1%.pc}" ;;
	*.h) echo "#include <$1>" | cc -E - ;;
	*.py) /usr/bin/python3 -c "import ${1%.py}" ;;
	/*) [ -e "$1" ] ;;
	*) PATH=$PATH:/sbin command -v "$1" ;;
	esac
}

if [ "${NPU_HOST:-debian-12}" != debian-12 ]; then
	absent=
	for line in "${lines[@]}"; do
		read -r package probe <<<"$line"
		[ -z "$probe" ] || host_has "$probe" &>/dev/null ||
			absent+=$'\n'"  $probe (in Debian: ${package/#-/part of the base system})"
	done
	[ -z "$absent" ] || die "install these with your package manager, and run make again:$absent"
	exit 0
fi

mapfile -t wanted < <(printf '%s\n' "${lines[@]%% *}" | grep -vx -- -)
mapfile -t missing < <(printf '%s\n' "${wanted[@]}" | grep -vxFf <(
	dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'
) | grep .)
[ ${#missing[@]} -gt 0 ] || exit 0

sudo=()
[ "$(id -u)" -eq 0 ] || sudo=(sudo)
install=(apt-get install -y --no-install-recommends "${missing[@]}")
say "${sudo[*]:+sudo }${install[*]}"
# Ask for the password once, and where a refusal can be seen.
"${sudo[@]}" true || die "cannot become root. As root, run: ${install[*]}"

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
