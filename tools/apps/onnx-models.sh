#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: onnx-models.sh DIR PYTHON
# Leave the models of onnx_models.py in DIR.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/../setup/common.sh"

python=$2

models() {
	"$python" "$setup_dir/../apps/onnx_models.py" .
}

enter "$1"
step models "downloading all-MiniLM-L6-v2 and ResNet-18"
touch ready
