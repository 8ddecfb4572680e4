# SPDX-License-Identifier: GPL-2.0-or-later
#
# The uAPI's tests in a kernel tree, as tools/testing/selftests/drivers/accel/npu/. They need libnpu
# and libdrm. libnpu's own build uses meson.build instead.

PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config

TEST_GEN_PROGS := $(basename $(wildcard uapi_*.c))
TEST_FILES := settings
EXTRA_CLEAN = $(helpers) $(OUTPUT)/helpers.a

CFLAGS += -O2 -Wall -pthread -D_FILE_OFFSET_BITS=64 -I. -I../../.. $(KHDR_INCLUDES)
CFLAGS += $(shell $(PKG_CONFIG) --cflags libnpu libdrm)
LDLIBS += $(shell $(PKG_CONFIG) --libs libnpu libdrm) -lm

top_srcdir = ../../../../../..
include ../../../lib.mk

helpers := $(patsubst %.c,$(OUTPUT)/%.o,$(wildcard common/*.c ref/*.c))

$(helpers): $(OUTPUT)/%.o: %.c $(wildcard common/*.h ref/*.h)
	@mkdir -p $(@D)
	$(COMPILE.c) $< -o $@

$(OUTPUT)/helpers.a: $(helpers)
	$(AR) rcs $@ $^

$(TEST_GEN_PROGS): $(OUTPUT)/helpers.a
