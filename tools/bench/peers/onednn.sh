#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: onednn.sh DIR
# Install oneDNN 3 from conda-forge in DIR/env. Debian 12 only has version 2.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/../../setup/common.sh"

install() {
	rm -rf env
	"$client" create --yes --quiet --prefix "$PWD/env" --override-channels \
		--channel conda-forge 'onednn=3.*=omp*'
}

client=$(type -P micromamba || type -P mamba || type -P conda) ||
	die "oneDNN comes from conda-forge: install micromamba, mamba or conda, and put it on PATH"
enter "$1"
step install "installing oneDNN"
touch ready
