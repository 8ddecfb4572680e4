#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: llama-native.sh DIR LLAMA
# Leave in DIR/lib the libraries of the llama.cpp in LLAMA, with a CPU backend built for this CPU.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/../../setup/common.sh"

llama=$2

compile() {
	# GGML_NATIVE does not go with loadable backends, and comes to the same flag.
	cmake -S "$llama/ggml" -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DGGML_BACKEND_DL=ON \
		-DGGML_NATIVE=OFF -DCMAKE_{C,CXX}_FLAGS=-march=native -DGGML_LLAMAFILE=ON \
		-DGGML_CCACHE=OFF -DGGML_BUILD_TESTS=OFF -DGGML_BUILD_EXAMPLES=OFF
	ninja_with_progress -C build ggml-cpu

	rm -rf lib
	cp -al "$llama/lib" lib
	rm lib/libggml-cpu-*.so
	cp build/bin/libggml-cpu.so lib/
	rm -rf build
}

enter "$1"
step compile "compiling llama.cpp's CPU backend for this CPU"
touch ready
