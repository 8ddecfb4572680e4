# SPDX-License-Identifier: MIT
#
# The ggml plug-in, and llama.cpp on it. build/llama/ links to all that it takes to run.

llama := $(call cached,llama,tools/setup/llama.conf tools/setup/llama-backends.c)
llama_python := $(call venv,tools/apps/llama-requirements.txt)
smollm := $(call cached,smollm,tools/apps/smollm.py)

GGML_SRC ?= $(llama)/ggml
GGML_BASE ?= $(llama)/lib/libggml-base.so.0
TYPE ?= Q8_0
PROMPT ?= A systolic array is

plugin_options += -Dggml_source=$(abspath $(GGML_SRC)) -Dggml_base=$(abspath $(GGML_BASE))
plugin_inputs += $(if $(filter $(llama)/%,$(GGML_SRC) $(GGML_BASE)),$(llama)/ready)
plugins += ggml
app_models += llama-models
.PHONY: ggml llama llama-models

$(llama)/ready: | build/packages/all
	@tools/setup/llama.sh $(@D)

$(smollm)/ready: | $(llama)/ready $(llama_python)/ready
	@tools/apps/smollm.sh $(@D) $(llama_python)/bin/python $(llama)/bin/llama-quantize

ggml: lib $(filter $(llama)/%,$(plugin_inputs))
	@$(meson) configure build/meson $(filter -Dggml_%,$(plugin_options))
	@$(meson) build build/meson '^lib/ggml/libggml-npu.so$$' '^tests/ggml/packed$$'
	@mkdir -p build/llama
	@ln -sfn $(llama)/bin build/llama/bin
	@ln -sfn ../meson/lib/ggml/libggml-npu.so build/llama/libggml-npu.so

llama-models: ggml $(smollm)/ready
	@ln -sfn $(smollm) build/llama/models

llama: export PROMPT := $(value PROMPT)
llama: all llama-models
	@GGML_BACKEND_PATH=$$PWD/build/llama/libggml-npu.so build/bin/npu-vm -- \
		build/llama/bin/llama-completion -m build/llama/models/$(TYPE).gguf -dev NPU0 -fa on \
		-c 512 -n 48 -no-cnv --no-warmup --log-verbosity 2 -p "$$PROMPT"
