# SPDX-License-Identifier: MIT
#
# The front door; Documentation/building.rst describes it. Meson builds userspace, Kbuild the
# driver, and the scripts in tools/setup/ whatever comes from elsewhere.

define HELP
make                    build everything; build/bin/ then has npu and npu-vm
make demo               classify Fashion-MNIST in a virtual machine
make lib                build libnpu, the simulator and npu only, with no kernel or QEMU
make module             build the driver only, for the guest's kernel
make install            install those [PREFIX=DIR] [DESTDIR=DIR]
make test               run the tests [T=NAME] [ON=guest|sim]
make bench              run the benchmarks [B=NAME]
make lint, make format  check or format the source [FILES=PATH]
make clean              remove build/, and keep the cache
endef

PREFIX ?= /usr/local
KERNEL := stock
NPU_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/libnpu
override NPU_CACHE := $(abspath $(NPU_CACHE))
export NPU_CACHE

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
# Each step uses every core by itself, and two of them cannot share apt or a Meson directory.
.NOTPARALLEL:
.PHONY: all lib programs vm module demo bench install test lint format clean help FORCE

all: programs vm

say = @printf '  %-7s %s\n' $1 $2 >&2

# The cache. A directory is named after the file that says what goes into it.

cached = $(NPU_CACHE)/$1-$(shell sha256sum <$2 | cut -c-12)

ifneq ($(words $(NPU_CACHE)),1)
$(error QEMU and Kbuild cannot work in a path with spaces: set NPU_CACHE to another directory)
endif
qemu := $(call cached,qemu,tools/setup/qemu.conf)
kernel_stock := $(call cached,kernel,tools/setup/kernel.conf)
test_python := $(call cached,python,tests/requirements.txt)
lint_python := $(call cached,python,tools/lint/requirements.txt)

kernel := $(or $(kernel_$(KERNEL)),$(error there is no kernel '$(KERNEL)'))
kselftest := $(kernel_stock)/source/tools/testing/selftests

groups_lib := lib
groups_all := lib all
groups_test := lib all test
groups_lint := lib all test lint
groups_bench := lib all bench

.PRECIOUS: build/packages/%
build/packages/%: tools/setup/packages.txt
	@tools/setup/packages.sh $(groups_$*)
	@mkdir -p $(@D) && touch $@

$(qemu)/ready: | build/packages/all
	@tools/setup/qemu.sh $(@D)

$(kernel_stock)/ready: | build/packages/all
	@tools/setup/kernel.sh $(@D)

$(test_python)/ready: | build/packages/all
	@tools/setup/venv.sh $(@D) tests/requirements.txt

$(lint_python)/ready: | build/packages/all
	@tools/setup/venv.sh $(@D) tools/lint/requirements.txt

# Userspace.

meson := tools/setup/meson.sh
libnpusim := build/meson/lib/npusim/libnpusim.a
test_options := -Dunit_tests=true -Dkselftest_dir=$(kselftest)

lib: build/packages/lib
	@$(meson) configure build/meson
	@$(meson) build build/meson '^lib/[^.]*\.(a|so[.0-9]*)$$|^tools/npu/npu$$'
	@$(meson) link build/meson build/bin

programs: build/packages/all
	@$(meson) configure build/meson
	@$(meson) build build/meson
	@$(meson) link build/meson build/bin

$(libnpusim): programs ;

install: lib
	@$(meson) configure build/meson "-Dprefix=$$(realpath -ms -- "$(PREFIX:~/%=$(HOME)/%)")"
	@meson install -C build/meson

# The virtual machine. tools/vm/npuvm/layout.py reads what this leaves in build/vm/.

guest := build/vm/kernels/$(KERNEL)
sources = $(shell find $1 -type d -o -name '*.[ch]' ! -name '*.mod.c' -o -name Makefile \
		-o -name meson.build)

module: $(guest)/module/npu.ko

vm: build/vm/qemu-system-x86_64 $(guest)/initramfs.cpio
	@mkdir -p build/bin
	@ln -sfn ../../tools/vm/npu-vm build/bin/npu-vm

# Follow the cache when it moves or its key changes, and rebuild what came from the old one.
build/vm/inputs: FORCE
	@mkdir -p $(@D)
	@echo $(qemu) $(kernel_stock) | cmp -s - $@ || echo $(qemu) $(kernel_stock) >$@

build/vm/qemu-system-x86_64: $(qemu)/ready build/vm/inputs $(libnpusim) \
		$(call sources,tools/qemu lib/npusim/include uapi)
	$(call say,QEMU,$@)
	@ln -sfn $(NPU_CACHE) build/vm/cache
	@ln -sfn $(qemu)/firmware build/vm/firmware
	@tools/setup/qemu-device.sh $(qemu) $(libnpusim) $@

$(guest)/module/npu.ko: $(kernel)/ready build/vm/inputs tools/setup/module.sh Kbuild \
		$(call sources,drivers uapi)
	$(call say,KBUILD,$@)
	@tools/setup/module.sh $(kernel)/headers $(@D)

build/vm/init: $(call sources,tools/vm/guest) | build/packages/all
	$(call say,CC,$@)
	@mkdir -p $(@D)
	@$(CC) -static -s -O2 -D_GNU_SOURCE -Wall $(if $(CI),-Werror) -o $@ $(filter %.c,$^)

$(guest)/initramfs.cpio: tools/vm/initramfs.sh build/vm/init $(guest)/module/npu.ko
	@ln -sfn $(kernel) $(@D)/tree
	@$< $@ $(kernel) build/vm/init $(guest)/module/npu.ko

demo: all
	@build/bin/npu-vm -- npu-demo

bench: all build/packages/bench
	@/usr/bin/python3 tools/bench/run.py $(B)

# Tests. T names some, of any kind, and only what they need is built.

chosen = $(wildcard $(patsubst %,$1,$(or $(T),*)))
unit_tests := $(if $(ON),,$(call chosen,tests/unit/%.c))
selftests := $(call chosen,tests/selftests/%.c)
app_tests := $(if $(ON),,$(call chosen,tests/apps/test_%.py))

test: build/packages/test $(kernel_stock)/ready $(if $(app_tests),all $(test_python)/ready) \
		$(if $(selftests),$(if $(filter sim,$(ON)),lib,all))
	@$(meson) configure build/meson $(test_options)
ifneq ($(unit_tests),)
	@$(meson) configure build/sanitize -Dunit_tests=true -Db_sanitize=address,undefined
	@$(meson) build build/sanitize $(if $(T),$(unit_tests:%.c='^%$$'),'^unit-tests$$')
endif
ifneq ($(selftests),)
	@$(meson) build build/meson $(if $(T),$(selftests:%.c='^%$$'),'^selftests$$')
endif
	@/usr/bin/python3 tests/run.py --cache $(NPU_CACHE) --kselftest $(kselftest) \
		--python $(test_python)/bin/python --kernel $(KERNEL) $(ON:%=--on %) $(T)

lint: build/packages/lint $(kernel_stock)/ready $(lint_python)/ready
	@$(meson) configure build/meson $(test_options)
	@$(lint_python)/bin/python tools/lint/run.py --kernel $(kernel_stock) $(FILES)

format: build/packages/lint $(lint_python)/ready
	@$(lint_python)/bin/python tools/lint/run.py --format $(FILES)

clean:
	rm -rf build

help:
	@: $(info $(HELP))
