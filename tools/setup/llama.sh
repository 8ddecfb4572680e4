#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: llama.sh DIR
# Unpack Debian's llama.cpp into DIR, with the C library that it needs, and ggml's source.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=tools/setup/llama.conf
. "$setup_dir/llama.conf"

tested_ggml=0.27

download() {
	start_download Debian "$suite"
	private_apt apt-get source --tar-only ggml
	compgen -G "ggml_${tested_ggml}[.+]*" || say "$suite has moved on from ggml $tested_ggml, which" \
		"the plug-in is tested with; see Documentation/troubleshooting.rst" 2>&3
	private_apt apt-get install -y --download-only --no-install-recommends -o Debug::NoLocking=1 \
		-o Dir::Cache::Archives="$PWD" "${packages[@]}"
}

unpack() {
	local package program

	rm -rf root ggml lib bin
	mkdir root ggml lib bin
	tar -xf download/ggml_*.orig.tar.* -C ggml --strip-components=1
	for package in download/*.deb; do
		dpkg -x "$package" root
	done

	find root/usr/lib -name '*.so*' ! -path '*/gconv/*' -exec cp -al -t lib {} +
	cc -shared -fPIC -o lib/backends.so "$setup_dir/llama-backends.c"
	cat >bin/run <<-'END'
		#!/bin/sh
		# usage: run PROGRAM [ARGUMENT]...
		lib=$(dirname "$(realpath "$0")")/../lib
		export LLAMA_LIB="${LLAMA_LIB:-$lib}"
		exec "$lib/ld-linux-x86-64.so.2" --library-path "$LLAMA_LIB" --preload "$lib/backends.so" "$@"
	END
	for program in "${programs[@]}"; do
		cat >"bin/$program" <<-END
			#!/bin/sh
			top=\$(dirname "\$(realpath "\$0")")/..
			exec "\$top/bin/run" "\$top/$(find root -type f -perm -u+x -name "$program")" "\$@"
		END
	done
	chmod +x bin/*
}

enter "$1"
step download "downloading llama.cpp"
step unpack "unpacking llama.cpp"
rm -rf download apt
touch ready
