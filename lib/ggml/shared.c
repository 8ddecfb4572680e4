// SPDX-License-Identifier: MIT
/* Buffers that CPU and device share, so that no activation is ever copied between them. */
#include <string.h>

#include "backend.h"

static void shared_free(ggml_backend_buffer_t buffer)
{
	npu_free(ggml_npu, buffer->context);
}

static void *shared_base(ggml_backend_buffer_t buffer)
{
	return buffer->context;
}

static void shared_memset(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, uint8_t value,
			  size_t offset, size_t size)
{
	memset((char *)tensor->data + offset, value, size);
}

static void shared_set(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data,
		       size_t offset, size_t size)
{
	memcpy((char *)tensor->data + offset, data, size);
}

static void shared_get(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data,
		       size_t offset, size_t size)
{
	memcpy(data, (const char *)tensor->data + offset, size);
}

static void shared_clear(ggml_backend_buffer_t buffer, uint8_t value)
{
	memset(buffer->context, value, buffer->size);
}

static ggml_backend_buffer_t shared_alloc(ggml_backend_buffer_type_t buft, size_t size)
{
	static const struct ggml_backend_buffer_i iface = {
		.free_buffer = shared_free,
		.get_base = shared_base,
		.memset_tensor = shared_memset,
		.set_tensor = shared_set,
		.get_tensor = shared_get,
		.clear = shared_clear,
	};
	void *memory = npu_alloc(ggml_npu, size);

	if (!memory) {
		ggml_npu_error("%s", npu_last_error());
		return NULL;
	}
	return ggml_backend_buffer_init(buft, iface, memory, size);
}

static const char *shared_name(ggml_backend_buffer_type_t buft)
{
	return "NPU";
}

static bool shared_is_host(ggml_backend_buffer_type_t buft)
{
	return true;
}

size_t ggml_npu_alignment(ggml_backend_buffer_type_t buft)
{
	return 64;
}

struct ggml_backend_buffer_type ggml_npu_shared = {
	.iface.get_name = shared_name,
	.iface.alloc_buffer = shared_alloc,
	.iface.get_alignment = ggml_npu_alignment,
	.iface.is_host = shared_is_host,
	.device = &ggml_npu_device,
};
