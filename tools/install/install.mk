# SPDX-License-Identifier: MIT
#
# Taking the stack out of the checkout; Documentation/installing.rst describes it.

.PHONY: install uninstall deb kernel-tree qemu-tree abi test-install

LIBDIR := lib
export NPU_LIBDIR := $(LIBDIR)
groups_deb := lib all deb
groups_install := lib all debug test deb install

# $(call path,VARIABLE): for the shell, the absolute path that the user gave.
path = "$$(realpath -ms -- "$(or $($1:~/%=$(HOME)/%),$(error name a directory: make $@ $1=PATH))")"

# Under sudo the cache would be root's, and empty, so the machine is taken as it is.
install: lib $(if $(wildcard $(qemu)/ready),$(if $(wildcard build/vm/qemu-system-x86_64),vm))
	@$(meson) configure build/meson -Dprefix=$(call path,PREFIX)
	@$(meson) build build/meson
	@tools/install/install.sh install $(call path,PREFIX)

uninstall:
	@tools/install/install.sh uninstall $(call path,PREFIX)

deb: build/packages/deb all man
	@rm -rf build/deb
	@$(MAKE) install PREFIX=/usr LIBDIR=lib/x86_64-linux-gnu DESTDIR=build/deb/libnpu/debian/tmp
	@tools/install/deb.sh build/deb/libnpu

kernel-tree: build/packages/all
	@tools/setup/kernel-tree.sh $(call path,DIR)

qemu-tree: build/packages/all lib
	@tools/setup/qemu-tree.sh $(call path,DIR) $(libnpusim)

abi: build/packages/test lib
	@tests/abi/record.sh tests/abi

test_sources := $(call cached,sources,tools/setup/sources.conf)

$(test_sources)/ready: | build/packages/all
	@tools/setup/sources.sh $(@D)

test-install: build/packages/install all $(test_python)/ready $(test_sources)/ready
	@MAKEFLAGS= NPU_TEST_SOURCES=$(test_sources) $(test_python)/bin/python -m pytest -v \
		--timeout=3600 $(if $(T),$(T:%=tests/install/test_%.py),tests/install)
