# SPDX-License-Identifier: MIT

# tests/apps/test_ggml.py runs it, with the C library that ggml was built for.
executable('packed', 'packed.c', dependencies: [ggml_dep, m_dep], build_by_default: false)
