# SPDX-License-Identifier: MIT
#
# The ONNX Runtime plug-in, and two models for it. build/onnx/ links to all that it takes to run.

onnx_headers := $(call cached,onnxruntime,tools/setup/onnxruntime.sh)
onnx_python := $(call venv,tools/apps/onnx-requirements.txt)
onnx_models := $(call cached,onnx-models,tools/apps/onnx_models.py)

ONNXRUNTIME_INCLUDE ?= $(onnx_headers)/include

plugin_options += -Donnxruntime_include=$(abspath $(ONNXRUNTIME_INCLUDE))
plugin_inputs += $(if $(filter $(onnx_headers)/%,$(ONNXRUNTIME_INCLUDE)),$(onnx_headers)/ready)
plugins += onnxruntime
groups_onnx := lib all onnx
app_models += onnx-models
.PHONY: onnxruntime onnx onnx-models

$(onnx_headers)/ready: | build/packages/all
	@tools/setup/onnxruntime.sh $(@D)

$(onnx_models)/ready: | $(onnx_python)/ready build/packages/onnx
	@tools/apps/onnx-models.sh $(@D) $(onnx_python)/bin/python

onnxruntime: lib $(filter $(onnx_headers)/%,$(plugin_inputs))
	@$(meson) configure build/meson $(filter -Donnxruntime_%,$(plugin_options))
	@$(meson) build build/meson '^lib/onnxruntime/libonnxruntime-npu.so$$'
	@mkdir -p build/onnx
	@ln -sfn ../meson/lib/onnxruntime/libonnxruntime-npu.so build/onnx/libonnxruntime-npu.so

onnx-models: onnxruntime $(onnx_python)/ready $(onnx_models)/ready
	@ln -sfn $(onnx_python) build/onnx/python
	@ln -sfn $(onnx_models) build/onnx/models

onnx: all onnx-models
	@build/bin/npu-vm -- build/onnx/python/bin/python tools/apps/onnx_similar.py
