/* SPDX-License-Identifier: MIT */
/*
 * A ggml backend for the NPU. It has two kinds of buffer: shared memory, which
 * ggml's CPU backend uses as its own, and packed weights, which only MUL_MAT can read.
 */
#ifndef GGML_NPU_BACKEND_H
#define GGML_NPU_BACKEND_H

#include <ggml-backend-impl.h>
#include <npu.h>

/* The one device, which $NPU_DEVICE chooses. It stays open until the process ends. */
extern struct npu_device *ggml_npu;
extern struct ggml_backend_device ggml_npu_device;

extern struct ggml_backend_buffer_type ggml_npu_shared;
extern struct ggml_backend_buffer_type ggml_npu_packed;

/* backend.c */
__attribute__((format(printf, 1, 2))) void ggml_npu_error(const char *format, ...);

/* shared.c */
size_t ggml_npu_alignment(ggml_backend_buffer_type_t buft);

/* packed.c */
/* The weights of a tensor in a packed buffer. Returns 0 or a negative errno. */
int ggml_npu_packed_weights(const struct ggml_tensor *tensor, struct npu_weights **weights);

/* matmul.c */
bool ggml_npu_supports_op(ggml_backend_dev_t device, const struct ggml_tensor *op);
enum ggml_status ggml_npu_compute(ggml_backend_t backend, struct ggml_cgraph *graph);

#endif /* GGML_NPU_BACKEND_H */
