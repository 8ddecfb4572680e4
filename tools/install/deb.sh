#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: deb.sh DIR
# Make Debian packages beside DIR, out of what has been installed in DIR/debian/tmp.

set -euo pipefail

cp -r "$(dirname "$0")/debian" "$1/"
cd "$1"
version=$(sed -n 's/^Version: //p' debian/tmp/usr/lib/*/pkgconfig/libnpu.pc)
cat >debian/changelog <<EOF
libnpu ($version) unstable; urgency=medium

  * Build libnpu $version.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -R -d "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")
EOF

if ! MAKEFLAGS='' dpkg-buildpackage --build=binary --no-sign --no-pre-clean >../build.log 2>&1; then
	tail -n 30 ../build.log >&2
	exit 1
fi
realpath --relative-base="$OLDPWD" ../*.deb
