/* SPDX-License-Identifier: MIT */
/*
 * Reading NumPy's .npy files. The header is read first, so that the caller can
 * choose the memory that the elements go to.
 *
 * Functions that can fail return false and leave the cause in &npy.error.
 */
#ifndef NPY_H
#define NPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* As many as NumPy allows. */
#define NPY_MAX_DIMS 64

/* Holds any shape as text. */
#define NPY_SHAPE_TEXT (NPY_MAX_DIMS * 22 + 4)

/* The letters that NumPy has for them. */
enum npy_kind {
	NPY_SIGNED = 'i',
	NPY_UNSIGNED = 'u',
	NPY_FLOAT = 'f',
};

struct npy_shape {
	unsigned int ndim;
	size_t dims[NPY_MAX_DIMS];
};

/**
 * struct npy - An array that is being read.
 * @file: The stream, positioned at the next element.
 * @name: For the caller's messages. npy_open() clears it.
 * @kind: What an element is.
 * @item_size: Its size in bytes.
 * @big_endian: How the file stores it. npy_read() gives the CPU's order.
 * @fortran_order: The first index varies fastest.
 * @shape: The dimensions.
 * @count: Their product.
 * @bytes_read: How much of the data has been read.
 * @error: Why the last call failed.
 */
struct npy {
	FILE *file;
	const char *name;
	enum npy_kind kind;
	size_t item_size;
	bool big_endian;
	bool fortran_order;
	struct npy_shape shape;
	size_t count;
	size_t bytes_read;
	char error[160];
};

/* Reads the header from @file, which stays the caller's and need not be seekable. */
bool npy_open(struct npy *npy, FILE *file);

/* Reads the next @count elements in the order of the file. */
bool npy_read(struct npy *npy, void *data, size_t count);

/* Reads all elements, and arranges them in C order. */
bool npy_read_c_order(struct npy *npy, void *data);

/* Returns the value of element @index of @data, which was read from @npy. */
double npy_value(const struct npy *npy, const void *data, size_t index);

/* Returns NumPy's name for the elements, such as "int8". */
const char *npy_type_name(const struct npy *npy);

/* Writes @shape as Python does, such as "(3,)", and returns @text. */
const char *npy_shape_text(const struct npy_shape *shape, char text[NPY_SHAPE_TEXT]);

/* Writes the header of a C-order array. Errors are left on @file. */
void npy_write_header(FILE *file, enum npy_kind kind, size_t item_size,
		      const struct npy_shape *shape);

#endif /* NPY_H */
