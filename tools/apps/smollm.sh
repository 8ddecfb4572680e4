#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: smollm.sh DIR PYTHON LLAMA_QUANTIZE
# Leave SmolLM2-135M-Instruct in DIR, as one GGUF file for each type.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/../setup/common.sh"

python=$2
quantizer=$3

convert() {
	"$python" "$setup_dir/../apps/smollm.py" BF16.gguf
}

quantize() {
	for type in Q8_0 Q4_0 Q4_K_M; do
		"$quantizer" BF16.gguf $type.gguf $type
	done
}

enter "$1"
step convert "downloading SmolLM2-135M-Instruct"
step quantize "quantizing it"
touch ready
