# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# What the set-up scripts share. Each fills one directory of the cache, in steps that leave a mark
# when they finish, so a run that was interrupted resumes at the step it was in.

set -euo pipefail

# shellcheck disable=SC2034 # for the scripts that source this one
setup_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

say() {
	printf '  %-7s %s\n' SETUP "$*" >&2
}

die() {
	printf 'set-up: %s\n' "$*" >&2
	exit 1
}

# Enter a cache directory and own it until this script and its children have ended.
enter() {
	mkdir -p "$1"
	cd "$1"
	exec {lock}>.lock
	if ! flock -n "$lock"; then
		say "waiting for another build that is using $1"
		flock "$lock"
	fi
}

# step FUNCTION MESSAGE: run FUNCTION unless it has finished before. Its output goes to a log, which
# is shown if it fails; file descriptor 3 reaches the user.
step() {
	local status

	[ ! -e ".$1.done" ] || return 0
	say "$2"
	# Inside a condition, bash would ignore "set -e" for the whole function.
	set +e
	(
		set -e
		"$1"
	) 3>&2 >"$1.log" 2>&1
	status=$?
	set -e
	if [ "$status" -ne 0 ]; then
		tail -n 30 "$1.log" >&2
		die "$2: failed; the log is $PWD/$1.log"
	fi
	touch ".$1.done"
}

# Run an apt program on the private state in ./apt, so that the host's own stays as it is.
private_apt() {
	"$1" -q -o Dir::Etc::SourceList="$apt_dir/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts=/dev/null \
		-o Dir::State::Lists="$apt_dir/lists" -o Dir::State::status=/dev/null \
		-o Dir::Cache="$apt_dir/cache" -o Acquire::Languages=none -o Acquire::Retries=3 \
		-o APT::Architecture="$apt_architecture" -o APT::Architectures="$apt_architecture" \
		-o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# start_download LABEL SUITE [ARCHITECTURE]: enter an empty ./download, and point private_apt at SUITE
# on the mirror that the host uses for the archive called LABEL ("Debian" or "Debian-Security").
start_download() {
	local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg

	command -v apt-get || die "this comes from Debian's archive, and so needs Debian"
	# shellcheck disable=SC2016 # apt expands this field
	mirror=$(apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p)
	[ -n "$mirror" ] || die "apt has no source for the archive $1: add one and run apt-get update"

	apt_dir=$PWD/apt apt_architecture=${3:-amd64}
	mkdir -p "$apt_dir/lists/partial" "$apt_dir/cache/archives/partial"
	printf "%s [signed-by=$keyring] %s %s main\n" deb "$mirror" "$2" deb-src "$mirror" "$2" \
		>"$apt_dir/sources.list"
	# The host's hooks write to system directories.
	printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$apt_dir/conf"
	private_apt apt-get -c "$apt_dir/conf" update --error-on=any

	rm -rf download
	mkdir download
	cd download
}

# unpack_kernel_source SERIES [TAR_ARGUMENT]...: from the package in ./download to ./source.
unpack_kernel_source() {
	rm -rf source
	mkdir source
	dpkg --fsys-tarfile download/linux-source-*.deb | tar -xO "./usr/src/linux-source-$1.tar.xz" |
		xz -dc -T0 | tar -x -C source --strip-components=1 "${@:2}"
}

# verify_release TARBALL
verify_release() {
	local known

	known=$(awk -v name="${1##*/}" '$2 == name { print $1 }' "$setup_dir/releases.sha256")
	if [ -z "$known" ]; then
		say "no checksum is recorded for ${1##*/}, so only HTTPS vouches for it" 2>&3
	elif [ "$(sha256sum <"$1")" != "$known  -" ]; then
		die "${1##*/} does not have the checksum in tools/setup/releases.sha256"
	fi
}

# unpack_release SOURCE DIR: fill DIR from a directory, a tarball or a tarball's https URL.
unpack_release() {
	local tarball=$1

	rm -rf "$2"
	mkdir -p "$2" download
	if [[ $1 == https://* ]]; then
		tarball=download/${1##*/}
		curl --fail --silent --show-error --location --proto =https --retry 3 -o "$tarball" "$1"
		verify_release "$tarball"
	fi
	if [ -d "$1" ]; then
		rsync --archive --exclude=/.git "$1/" "$2/"
	else
		tar -xf "$tarball" -C "$2" --strip-components=1 --no-same-owner
	fi
}

# progress LINE DONE TOTAL: log a line of a step's output, and tell the user of each tenth done.
progress() {
	local tenths=$((10 * $2 / $3))

	printf '%s\n' "$1"
	if [ "$tenths" -gt "${tenths_shown:-0}" ] && [ "$tenths" -lt 10 ]; then
		tenths_shown=$tenths
		say "  ${tenths}0%" 2>&3
	fi
}

ninja_with_progress() {
	local line finished total

	NINJA_STATUS='@ %f %t ' ninja "$@" | while IFS= read -r line; do
		[[ $line != "@ "* ]] || read -r _ finished total _ <<<"$line"
		progress "$line" "${finished:-0}" "${total:-1}"
	done
}
