# SPDX-License-Identifier: MIT
array_sources = []
array_libs = []
