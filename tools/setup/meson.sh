#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: meson.sh configure DIR [-DOPTION=VALUE]...
#        meson.sh build DIR [PATTERN]...
#        meson.sh link DIR BIN
# Drive a Meson build directory, silently and without starting Meson when there is nothing to do.

set -euo pipefail

dir=$2

# After "sudo make install", files of root's would stop the user's next build.
if [[ $EUID -eq 0 && ${SUDO_UID:-0} -ne 0 && -d $dir && $(stat -c %u "$dir") -eq $SUDO_UID ]]; then
	exec /sbin/runuser -u "$SUDO_USER" -- "$0" "$@"
fi

# Set DIR up, or bring it up to date with the options and the meson.build files.
configure() {
	local given=$dir/given-options werror=false option
	local -a changed=()

	[ -z "${CI:-}" ] || werror=true
	mkdir -p "$dir"
	[ -e "$dir/build.ninja" ] || : >"$given"
	touch "$given"
	for option in "-Dlibdir=${NPU_LIBDIR:-lib}" -Dwerror=$werror "$@"; do
		[ "$(grep -e "^${option%%=*}=" "$given" | tail -n 1)" = "$option" ] ||
			changed+=("$option")
	done
	if [ ${#changed[@]} -eq 0 ]; then
		quietly ninja -C "$dir" build.ninja
		return
	fi

	printf '  %-7s %s\n' MESON "$dir" >&2
	if [ -e "$dir/build.ninja" ]; then
		quietly meson setup --reconfigure "$dir" "${changed[@]}"
		# Ninja can find that stale at once, and would show the whole report of another run.
		quietly ninja -C "$dir" build.ninja
	else
		rm -rf "$dir/meson-private"
		quietly meson setup "$dir" "${changed[@]}"
	fi
	printf '%s\n' "${changed[@]}" >>"$given"
}

quietly() {
	"$@" >"$dir/configure.log" 2>&1 || {
		tail -n 20 "$dir/configure.log" >&2
		return 1
	}
}

targets() {
	ninja -C "$dir" -t targets all | sed 's/: [^:]*$//'
}

# Build the targets that match the patterns, or the default ones.
build() {
	local all pattern
	local -a chosen=()

	all=$(targets)
	for pattern; do
		if ! grep -qE "$pattern" <<<"$all"; then
			echo "no meson.build has a target that matches $pattern" >&2
			return 1
		fi
	done
	[ $# -eq 0 ] || mapfile -t chosen < <(grep -E "${@/#/-e}" <<<"$all")
	# Compilers name files relative to DIR, which is two levels down.
	NINJA_STATUS='  [%f/%t] ' ninja -C "$dir" "${chosen[@]}" |
		sed -Eu '/^ninja: (Entering|no work)/d; s|^\.\./\.\./||' >&2
}

# Link the programs that have been built into BIN.
link() {
	local program

	mkdir -p "$1"
	find "$1" -xtype l -delete
	for program in $(targets | grep -E '^tools/[^.]*/npu(-[^./]*)?$'); do
		if [ -e "$dir/$program" ] && [ ! "$dir/$program" -ef "$1/${program##*/}" ]; then
			ln -sfr "$dir/$program" "$1/"
		fi
	done
}

case $1 in
configure) configure "${@:3}" ;;
build) build "${@:3}" ;;
link) link "$3" ;;
*) exit 2 ;;
esac
