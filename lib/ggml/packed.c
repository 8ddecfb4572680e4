// SPDX-License-Identifier: MIT
/*
 * Buffers of packed weights.
 *
 * Such a buffer is address space with no memory behind it. An upload lands
 * there, in as many pieces as ggml likes. Once a tensor is whole, or is needed,
 * the device packs it and its pages go back to the system.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "format.h"

/**
 * struct packed_tensor - The extra of a tensor that is not a view.
 * @next: The buffer's next one.
 * @uploaded: How many of its bytes, from the first, have been written.
 * @weights: Its contents, or NULL while they are at its address.
 * @scales: What it takes to unpack @weights.
 */
struct packed_tensor {
	struct packed_tensor *next;
	size_t uploaded;
	struct npu_weights *weights;
	void *scales;
};

/* Threads may share a model, so @lock protects all of @tensors. */
struct packed_buffer {
	pthread_mutex_t lock;
	void *base;
	struct packed_tensor *tensors;
};

static void release_pages(const struct ggml_tensor *tensor)
{
	size_t page = sysconf(_SC_PAGESIZE), skip = -(uintptr_t)tensor->data % page;

	if (ggml_nbytes(tensor) > skip)
		madvise((char *)tensor->data + skip, (ggml_nbytes(tensor) - skip) / page * page,
			MADV_DONTNEED);
}

static void drop_weights(struct packed_tensor *packed)
{
	npu_weights_destroy(packed->weights);
	free(packed->scales);
	packed->weights = NULL;
	packed->scales = NULL;
	packed->uploaded = 0;
}

/* Packs @tensor from @data, which need not be its own address. */
static int pack(const struct ggml_tensor *tensor, const void *data)
{
	struct packed_tensor *packed = tensor->extra;
	struct ggml_tensor source = *tensor;
	struct npu_weights_desc desc;
	int err;

	source.data = (void *)data;
	desc = ggml_npu_describe(&source);
	if (!desc.type || !ggml_is_matrix(tensor))
		return -EOPNOTSUPP;

	packed->scales = ggml_npu_keep_scales(&source);
	err = packed->scales ? npu_weights_create(ggml_npu, &desc, &packed->weights) : -ENOMEM;
	if (err)
		drop_weights(packed);
	else
		release_pages(tensor);
	return err;
}

static struct packed_buffer *lock(ggml_backend_buffer_t buffer)
{
	struct packed_buffer *state = buffer->context;

	pthread_mutex_lock(&state->lock);
	return state;
}

static void unlock(struct packed_buffer *state)
{
	pthread_mutex_unlock(&state->lock);
}

int ggml_npu_packed_weights(const struct ggml_tensor *tensor, struct npu_weights **weights)
{
	struct packed_buffer *state = lock(tensor->buffer);
	struct packed_tensor *packed = tensor->extra;
	int err = packed->weights ? 0 : pack(tensor, tensor->data);

	*weights = packed->weights;
	unlock(state);
	return err;
}

static const struct ggml_tensor *whole_of(const struct ggml_tensor *tensor)
{
	return tensor->view_src ? tensor->view_src : tensor;
}

/* Puts the contents of @whole at its address. ggml has no way to hear of a failure here. */
static void unpack(const struct ggml_tensor *whole)
{
	struct packed_tensor *packed = whole->extra;

	if (packed->weights && ggml_npu_unpack(whole, packed->weights, packed->scales))
		GGML_ABORT("NPU: cannot read %s back: %s", whole->name, npu_last_error());
}

/* Writes @data, or @value if that is NULL. A failure to pack is reported when the tensor is used. */
static void write_range(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data,
			uint8_t value, size_t offset, size_t size)
{
	const struct ggml_tensor *whole = whole_of(tensor);
	struct packed_buffer *state = lock(buffer);
	struct packed_tensor *packed = whole->extra;
	bool all = size == ggml_nbytes(whole);

	if (packed->weights && !all)
		unpack(whole);
	if (packed->weights || all)
		drop_weights(packed);

	if (!all || !data || pack(whole, data)) {
		offset += tensor->view_offs;
		if (data)
			memcpy((char *)whole->data + offset, data, size);
		else
			memset((char *)whole->data + offset, value, size);

		if (offset <= packed->uploaded)
			packed->uploaded = MAX(packed->uploaded, offset + size);
		if (!all && packed->uploaded == ggml_nbytes(whole))
			pack(whole, whole->data);
	}
	unlock(state);
}

static void packed_set(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data,
		       size_t offset, size_t size)
{
	write_range(buffer, tensor, data, 0, offset, size);
}

static void packed_memset(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, uint8_t value,
			  size_t offset, size_t size)
{
	write_range(buffer, tensor, NULL, value, offset, size);
}

static void packed_get(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data,
		       size_t offset, size_t size)
{
	const struct ggml_tensor *whole = whole_of(tensor);
	struct packed_buffer *state = lock(buffer);

	unpack(whole);
	memcpy(data, (const char *)tensor->data + offset, size);
	if (((struct packed_tensor *)whole->extra)->weights)
		release_pages(whole);
	unlock(state);
}

static enum ggml_status packed_init_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor)
{
	struct packed_buffer *state = buffer->context;
	struct packed_tensor *packed;

	if (tensor->view_src)
		return GGML_STATUS_SUCCESS;
	packed = calloc(1, sizeof(*packed));
	if (!packed)
		return GGML_STATUS_ALLOC_FAILED;
	packed->next = state->tensors;
	state->tensors = packed;
	tensor->extra = packed;
	return GGML_STATUS_SUCCESS;
}

static void packed_clear(ggml_backend_buffer_t buffer, uint8_t value)
{
	struct packed_buffer *state = buffer->context;

	for (struct packed_tensor *packed = state->tensors; packed; packed = packed->next)
		drop_weights(packed);
	if (value)
		memset(state->base, value, buffer->size);
	else
		madvise(state->base, buffer->size, MADV_DONTNEED);
}

static void packed_reset(ggml_backend_buffer_t buffer)
{
	struct packed_buffer *state = buffer->context;

	while (state->tensors) {
		struct packed_tensor *packed = state->tensors;

		state->tensors = packed->next;
		drop_weights(packed);
		free(packed);
	}
}

static void packed_free(ggml_backend_buffer_t buffer)
{
	struct packed_buffer *state = buffer->context;

	packed_reset(buffer);
	munmap(state->base, buffer->size);
	pthread_mutex_destroy(&state->lock);
	free(state);
}

static void *packed_base(ggml_backend_buffer_t buffer)
{
	return ((struct packed_buffer *)buffer->context)->base;
}

static ggml_backend_buffer_t packed_alloc(ggml_backend_buffer_type_t buft, size_t size)
{
	static const struct ggml_backend_buffer_i iface = {
		.free_buffer = packed_free,
		.get_base = packed_base,
		.init_tensor = packed_init_tensor,
		.memset_tensor = packed_memset,
		.set_tensor = packed_set,
		.get_tensor = packed_get,
		.clear = packed_clear,
		.reset = packed_reset,
	};
	struct packed_buffer *state = calloc(1, sizeof(*state));

	if (state)
		state->base = mmap(NULL, size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (!state || state->base == MAP_FAILED) {
		ggml_npu_error("no address space for %zu bytes of weights", size);
		free(state);
		return NULL;
	}
	pthread_mutex_init(&state->lock, NULL);
	return ggml_backend_buffer_init(buft, iface, state, size);
}

static const char *packed_name(ggml_backend_buffer_type_t buft)
{
	return "NPU_PACKED";
}

struct ggml_backend_buffer_type ggml_npu_packed = {
	.iface.get_name = packed_name,
	.iface.alloc_buffer = packed_alloc,
	.iface.get_alignment = ggml_npu_alignment,
	.device = &ggml_npu_device,
};
