#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: ggml.sh DIR native|avx2
# Build ggml's CPU backend from Debian's source, for this CPU or for AVX2, in DIR/prefix.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/../../setup/common.sh"

suite=trixie-backports

case $2 in
native) options=(-DGGML_NATIVE=ON) ;;
avx2) options=(-DGGML_NATIVE=OFF -DGGML_{SSE42,AVX,AVX2,BMI2,F16C,FMA}"=ON") ;;
*) die "there is no build of ggml called $2" ;;
esac

download() {
	rm -rf download src
	mkdir download
	use_suite Debian "$suite"
	(cd download && private_apt apt-get source --download-only ggml)
	# Debian's patches only change where things are installed.
	dpkg-source --no-check --no-copy --skip-patches -x download/ggml_*.dsc src
}

compile() {
	# llama.cpp turns on the llamafile kernels, which ggml alone leaves off.
	cmake -S src -B build -G Ninja -DCMAKE_BUILD_TYPE=Release "${options[@]}" \
		-DGGML_LLAMAFILE=ON -DGGML_OPENMP=OFF -DGGML_CCACHE=OFF \
		-DGGML_BUILD_TESTS=OFF -DGGML_BUILD_EXAMPLES=OFF \
		-DCMAKE_INSTALL_PREFIX="$PWD/prefix" -DCMAKE_INSTALL_LIBDIR=lib
	ninja_with_progress -C build install
	rm -rf download apt build
}

enter "$1"
step download "downloading ggml"
step compile "compiling ggml ($2)"
touch ready
