# SPDX-License-Identifier: MIT
#
# The front door; Documentation/building.rst describes it. Meson builds userspace, Kbuild the
# driver, and the scripts in tools/setup/ whatever comes from elsewhere.

define HELP
make                    build everything; build/bin/ then has npu and npu-vm [KERNEL=debug]
make demo               classify Fashion-MNIST in a virtual machine
make lib                build libnpu, the simulator, npu and two examples, with no kernel or QEMU
make module             build the driver only, for the guest's kernel
make install            install what is built [PREFIX=DIR] [LIBDIR=lib] [DESTDIR=DIR]
make uninstall          remove it again [PREFIX=DIR] [DESTDIR=DIR]
make deb                build Debian packages in build/deb/
make kernel-tree DIR=D  copy the driver, its uAPI, documentation and tests into Linux's source
make qemu-tree DIR=D    add the device to QEMU's source
make abi                record the library's ABI and the uAPI's layout as the baseline
make test               run the tests [T=NAME] [KERNEL=stock|debug] [ON=guest|sim]
make igt                run IGT's generic DRM tests on the driver
make llama              run llama.cpp on the NPU, in a virtual machine [TYPE=Q4_0] [PROMPT=TEXT]
make onnx               run ONNX Runtime on the NPU, in a virtual machine
make fuzz               run each libFuzzer target for 10 minutes [T=NAME] [SECONDS=N]
make soak               check a million jobs under 1,000 faults and kills [KERNEL=debug]
make test-apps          download real models, and test the plug-ins on them [T=NAME]
make test-install       test the packages, other trees and other architectures [T=NAME]
make bench              run the benchmarks [B=NAME]
make lint, make format  check or format the source [FILES=PATH]
make docs               write the manual to build/docs/, and man pages to build/man/
make clean              remove build/, and keep the cache
endef

PREFIX ?= /usr/local
NPU_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/libnpu
override NPU_CACHE := $(abspath $(NPU_CACHE))
export NPU_CACHE

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
# Each step uses every core by itself, and two of them cannot share apt or a Meson directory.
.NOTPARALLEL:
.PHONY: all lib programs vm module demo bench test fuzzers fuzz soak test-apps igt man docs lint format clean help FORCE

# Once it has been asked for, the debug kernel's driver is kept up to date too.
all: programs vm $(wildcard build/vm/kernels/*/initramfs.cpio)

say = @printf '  %-7s %s\n' $1 $2 >&2

# The cache. A directory is named after the files that say what goes into it.

cached = $(NPU_CACHE)/$1-$(shell cat $2 | sha256sum | cut -c-12)
# $(call venv,REQUIREMENTS): the directory of the Python environment that has them.
venv = $(foreach env,$(call cached,python,$1),$(eval $(env)/ready: requirements := $1)$(env))

# Debian 12 provides QEMU and the kernels. Other hosts build upstream's releases.
NPU_HOST := $(or $(NPU_HOST),$(shell . /etc/os-release && echo $$ID-$$VERSION_ID),unknown)
export NPU_HOST
ifneq ($(NPU_HOST),debian-12)
QEMU_SRC ?= https://download.qemu.org/qemu-10.0.2.tar.xz
KERNEL_SRC ?= https://cdn.kernel.org/pub/linux/kernel/v6.x/linux-6.12.122.tar.xz
DEBUG_KERNEL_SRC ?= https://cdn.kernel.org/pub/linux/kernel/v7.x/linux-7.3.tar.xz
endif

# $(call source,VARIABLE): its URL or its absolute path.
source = $(if $($1),$(or $(filter https://%,$($1)),$(realpath $(wildcard $($1))), \
	$(error $1=$($1) is not a tarball, a directory or an https URL, in a path without spaces)))
# $(call source_key,VARIABLE,MORE): what a source adds to the name of a directory.
source_key = $(if $($1),-$(shell (echo $(call source,$1) $2; \
	stat -c '%s %Y' $(call source,$1) 2>/dev/null) | sha256sum | cut -c-8))

ifneq ($(words $(NPU_CACHE)),1)
$(error QEMU and Kbuild cannot work in a path with spaces: set NPU_CACHE to another directory)
endif
qemu := $(call cached,qemu,tools/setup/qemu.conf)$(call source_key,QEMU_SRC,$(QEMU_OPTIONS))
kernel_stock := $(call cached,kernel,tools/setup/kernel.conf)
kernel_debug := $(call cached,kernel,tools/setup/kernel-debug.conf)
ifdef KERNEL_SRC
kernel_stock := $(kernel_debug)$(call source_key,KERNEL_SRC,$(call cached,,tools/setup/kernel-small.conf))
endif
kernel_debug := $(kernel_debug)$(call source_key,DEBUG_KERNEL_SRC)
igt := $(call cached,igt,tools/setup/igt.conf)
test_python := $(call venv,tests/requirements.txt)
lint_python := $(call venv,tools/lint/requirements.txt)

ifneq ($(filter-out stock debug,$(KERNEL)),)
$(error there is no kernel '$(KERNEL)': choose stock or debug)
endif
kernel := $(or $(KERNEL),stock)
kselftest := $(kernel_stock)/source/tools/testing/selftests

groups_lib := lib
groups_all := lib all
groups_source := lib all source debug
groups_debug := lib all debug
groups_igt := lib all debug igt
groups_test := lib all test
groups_lint := lib all test lint
groups_docs := lib all docs
groups_bench := lib all bench

.PRECIOUS: build/packages/%
build/packages/%: tools/setup/packages.txt
	@tools/setup/packages.sh $(groups_$*)
	@mkdir -p $(@D) && touch $@

$(qemu)/ready: | build/packages/$(if $(QEMU_SRC),source,all)
	@tools/setup/qemu.sh $(@D) $(if $(QEMU_SRC),$(call source,QEMU_SRC) $(QEMU_OPTIONS))

ifdef KERNEL_SRC
$(kernel_stock)/ready: | build/packages/source
	@tools/setup/kernel-build.sh $(@D) small $(call source,KERNEL_SRC)
else
$(kernel_stock)/ready: | build/packages/all
	@tools/setup/kernel.sh $(@D)
endif

$(kernel_debug)/ready: | build/packages/$(if $(DEBUG_KERNEL_SRC),source,debug)
	@tools/setup/kernel-build.sh $(@D) debug $(call source,DEBUG_KERNEL_SRC)

$(igt)/ready: | build/packages/igt
	@tools/setup/igt.sh $(@D)

$(NPU_CACHE)/python-%/ready: | build/packages/all
	@tools/setup/venv.sh $(@D) $(requirements)

# Userspace.

meson := tools/setup/meson.sh
libnpusim := build/meson/lib/npusim/libnpusim.a
test_options := -Dunit_tests=true -Dkselftest_dir=$(kselftest)

lib: build/packages/lib
	@$(meson) configure build/meson
	@$(meson) build build/meson '^lib/[^.]*\.(a|so[.0-9]*)$$|^tools/npu/npu$$' \
		'^tools/examples/npu-example-(first|guide)$$'
	@$(meson) link build/meson build/bin

programs: build/packages/$(if $(QEMU_SRC)$(KERNEL_SRC),source,all)
	@$(meson) configure build/meson
	@$(meson) build build/meson
	@$(meson) link build/meson build/bin

$(libnpusim): programs ;

# The virtual machine. tools/vm/npuvm/layout.py reads what this leaves in build/vm/.

initramfs = $(1:%=build/vm/kernels/%/initramfs.cpio)
sources = $(shell find $1 -type d -o -name '*.[ch]' ! -name '*.mod.c' -o -name Makefile \
		-o -name meson.build)

module: build/vm/kernels/$(kernel)/module/npu.ko

vm: build/vm/qemu-system-x86_64 $(call initramfs,stock $(KERNEL))
	@mkdir -p build/bin
	@ln -sfn ../../tools/vm/npu-vm build/bin/npu-vm

# Follow the cache when it moves or its key changes, and rebuild what came from the old one.
vm_inputs := $(qemu) $(kernel_stock) $(kernel_debug)
build/vm/inputs: FORCE
	@mkdir -p $(@D)
	@echo $(vm_inputs) | cmp -s - $@ || echo $(vm_inputs) >$@

build/vm/qemu-system-x86_64: $(qemu)/ready build/vm/inputs $(libnpusim) \
		$(call sources,tools/qemu lib/npusim/include uapi)
	$(call say,QEMU,$@)
	@ln -sfn $(NPU_CACHE) build/vm/cache
	@ln -sfn $(qemu)/firmware build/vm/firmware
	@tools/setup/qemu-device.sh $(qemu) $(libnpusim) $@

build/vm/kernels/stock/module/npu.ko: $(kernel_stock)/ready
build/vm/kernels/debug/module/npu.ko: $(kernel_debug)/ready
build/vm/kernels/%/module/npu.ko: build/vm/inputs tools/setup/module.sh Kbuild \
		$(call sources,drivers uapi)
	$(call say,KBUILD,$@)
	@tools/setup/module.sh $(kernel_$*)/headers $(@D)

build/vm/init: $(call sources,tools/vm/guest) | build/packages/all
	$(call say,CC,$@)
	@mkdir -p $(@D)
	@$(CC) -static -s -O2 -D_GNU_SOURCE -Wall $(if $(CI),-Werror) -o $@ $(filter %.c,$^)

build/vm/kernels/%/initramfs.cpio: tools/vm/initramfs.sh build/vm/init \
		build/vm/kernels/%/module/npu.ko
	@ln -sfn $(kernel_$*) $(@D)/tree
	@$< $@ $(kernel_$*) build/vm/init $(@D)/module/npu.ko

demo: all
	@build/bin/npu-vm --kernel $(kernel) -- npu-demo

bench: all build/packages/bench
	@/usr/bin/python3 tools/bench/run.py $(B)

include tools/install/install.mk

# The framework plug-ins. Each file adds to these lists.
plugins :=
plugin_inputs :=
plugin_options :=
app_models :=
include $(wildcard tools/apps/*.mk)

# Tests. T names some, of any kind, and only what they need is built.

chosen = $(wildcard $(patsubst %,$1,$(or $(T),*)))
selftests := $(call chosen,tests/selftests/%.c)
ifeq ($(ON)$(if $(T),,$(KERNEL)),)
unit_tests := $(call chosen,tests/unit/%.c)
app_tests := $(call chosen,tests/apps/test_%.py)
endif
ifeq ($(T)$(filter debian-%,$(NPU_HOST)),)
# The plug-ins' tests take their frameworks from Debian's archive.
left_out := $(filter $(plugins:%=tests/apps/test_%.py),$(app_tests))
app_tests := $(filter-out $(left_out),$(app_tests))
endif
unknown_tests := $(filter-out $(patsubst test_%,%,$(basename $(notdir \
	$(wildcard tests/selftests/*.c tests/unit/*.c tests/fuzz/*.c tests/*/test_*.py)))),$(T))
ifneq ($(unknown_tests),)
$(error there is no test '$(unknown_tests)': NAME is tests/selftests/NAME.c, tests/unit/NAME.c \
	or tests/apps/test_NAME.py)
endif
threaded_tests := $(filter tests/unit/device_%,$(unit_tests))
need_guest := $(app_tests) $(if $(filter sim,$(ON)),,$(selftests))

# One test runs on the stock kernel unless it cannot, and the whole suite on both.
test_kernels := $(or $(KERNEL),$(if $(T),stock,stock debug))
names_debug = $(shell grep -hs -e "'$1':.*debug" -e '"debug"' tests/selftests/meson.build \
		tests/apps/test_$1.py)
need_debug := $(filter debug,$(test_kernels)) \
	$(foreach name,$(T),$(if $(call names_debug,$(name)),debug))

asan := -Dunit_tests=true -Db_sanitize=address,undefined
tsan := -Dunit_tests=true -Db_sanitize=thread
# $(call build_tests,DIR,SOURCES)
build_tests = $(if $2,@$(meson) build $1 $(patsubst %.c,'^%$$',$2))

test: build/packages/test $(kernel_stock)/ready $(if $(app_tests),$(test_python)/ready) \
		$(filter $(plugins) fuzzers,$(app_tests:tests/apps/test_%.py=%)) \
		$(if $(strip $(need_guest)),programs vm $(call initramfs,$(need_debug)))
	$(if $(left_out),$(call say,NOTE,"these need Debian and are left out: $(left_out)"))
	@$(meson) configure build/meson $(test_options)
	$(call build_tests,build/meson,$(selftests))
	$(if $(unit_tests),@$(meson) configure build/asan $(asan))
	$(call build_tests,build/asan,$(unit_tests))
	$(if $(threaded_tests),@$(meson) configure build/tsan $(tsan))
	$(call build_tests,build/tsan,$(threaded_tests))
	@/usr/bin/python3 tests/run.py --cache $(NPU_CACHE) --kselftest $(kselftest) \
		--python $(test_python)/bin/python $(test_kernels:%=--kernel %) $(ON:%=--on %) \
		$(JOBS:%=--jobs %) $(threaded_tests:%=--threaded %) $(unit_tests) $(selftests) $(app_tests)

fuzzers: build/packages/test
	@CC=clang-14 $(meson) configure build/fuzz $(asan) -Db_lundef=false \
		-Dc_args=-fsanitize=fuzzer-no-link
	$(call build_tests,build/fuzz,$(wildcard tests/fuzz/*.c))

fuzz: fuzzers $(test_python)/ready
	@FUZZ_SECONDS=$(or $(SECONDS),600) $(test_python)/bin/python -m pytest -sv \
		tests/apps/test_fuzzers.py $(if $(T),-k $(T))

soak: build/packages/test $(kernel_stock)/ready vm $(call initramfs,$(filter debug,$(KERNEL)))
	@$(meson) configure build/meson $(test_options)
	$(call build_tests,build/meson,tests/selftests/soak.c)
	@NPU_SOAK_FAULTS=1000 build/bin/npu-vm --control $(KERNEL:%=--kernel %) -- \
		build/meson/tests/selftests/soak

test-apps: all $(test_python)/ready $(app_models)
	@$(test_python)/bin/python -m pytest -v $(if $(T),$(T:%=tests/models/test_%.py),tests/models)

# Most of these need the debug kernel's SW_SYNC.
igt: vm $(call initramfs,debug) $(igt)/ready
	@build/bin/npu-vm --kernel debug -- tests/igt.sh $(igt)/tests/*

lint: build/packages/lint $(kernel_stock)/ready $(lint_python)/ready $(plugin_inputs)
	@$(meson) configure build/meson $(test_options) $(plugin_options)
	@$(lint_python)/bin/python tools/lint/run.py --kernel $(kernel_stock) $(FILES)

kernel_doc := $(kernel_stock)/headers/scripts/kernel-doc
sphinx := KERNEL_DOC=$(kernel_doc) /usr/bin/python3 -B -m sphinx -q -W --keep-going -d build/doctrees

man: build/packages/docs $(kernel_stock)/ready
	@tools/docs/man-pages.sh $(kernel_doc) build/man/man3
	@$(sphinx) -b man Documentation build/man/man1

docs: man
	@$(sphinx) Documentation build/docs

format: build/packages/lint $(lint_python)/ready
	@$(lint_python)/bin/python tools/lint/run.py --format $(FILES)

clean:
	rm -rf build

help:
	@: $(info $(HELP))
