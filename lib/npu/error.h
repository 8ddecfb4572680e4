/* SPDX-License-Identifier: MIT */
/* Errors, and structures that carry their size. */
#ifndef NPU_ERROR_H
#define NPU_ERROR_H

#include <errno.h>
#include <stddef.h>

#define likely(x)     __builtin_expect(!!(x), 1)
#define unlikely(x)   __builtin_expect(!!(x), 0)
#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

__attribute__((cold, format(printf, 1, 2))) void npu_set_error(const char *format, ...);

/*
 * Leaves a message for npu_last_error(), and gives @err, a negative errno:
 * return npu_fail(-EINVAL, "matmul: x.data is NULL");
 */
#define npu_fail(err, ...) (npu_set_error(__VA_ARGS__), (err))

__attribute__((cold, format(printf, 2, 3))) void npu_set_system_error(int err, const char *format,
								      ...);

/* The same for a failed system call: adds the text of @err to the message. */
#define npu_fail_system(err, ...)                          \
	({                                                 \
		int cause_ = (err);                        \
		npu_set_system_error(cause_, __VA_ARGS__); \
		cause_;                                    \
	})

int npu_resize_in(const char *op, const void *user, size_t size, void *copy, size_t known);

/**
 * npu_sized_in() - Read a caller's structure, which may be older or newer than ours.
 * @op: The call, for messages.
 * @desc: Points to the caller's pointer. Redirected to @copy if the sizes differ.
 * @size: The size that the caller was compiled with.
 * @copy: Points to a structure of our own.
 *
 * Fields that the caller lacks read 0.
 *
 * Return: 0, -EINVAL for NULL, or -E2BIG if a field that we do not know is set.
 */
#define npu_sized_in(op, desc, size, copy)                                              \
	({                                                                              \
		int err_ = 0;                                                           \
		if (unlikely(!*(desc) || (size) != sizeof(*(copy)))) {                  \
			err_ = npu_resize_in(op, *(desc), size, copy, sizeof(*(copy))); \
			*(desc) = (copy);                                               \
		}                                                                       \
		err_;                                                                   \
	})

/* Fills the @size bytes at @user from our @known bytes, with zeroes beyond. -EINVAL for NULL. */
int npu_sized_out(const char *op, void *user, size_t size, const void *ours, size_t known);

#endif /* NPU_ERROR_H */
