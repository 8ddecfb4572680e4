// SPDX-License-Identifier: MIT
#include "npy.h"

#include <byteswap.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC	   "\x93NUMPY"
#define MAGIC_SIZE (sizeof(MAGIC) - 1)
/* NumPy's own reader stops there too. */
#define MAX_HEADER 10000
/* The data starts at a multiple of this. */
#define DATA_ALIGN 64

static const struct {
	enum npy_kind kind;
	size_t size;
	const char *name;
} types[] = {
	{ NPY_SIGNED, 1, "int8" },     { NPY_SIGNED, 2, "int16" },    { NPY_SIGNED, 4, "int32" },
	{ NPY_SIGNED, 8, "int64" },    { NPY_UNSIGNED, 1, "uint8" },  { NPY_UNSIGNED, 2, "uint16" },
	{ NPY_UNSIGNED, 4, "uint32" }, { NPY_UNSIGNED, 8, "uint64" }, { NPY_FLOAT, 2, "float16" },
	{ NPY_FLOAT, 4, "float32" },   { NPY_FLOAT, 8, "float64" },
};

const char *npy_type_name(const struct npy *npy)
{
	for (size_t i = 0; i < sizeof(types) / sizeof(*types); i++)
		if (types[i].kind == npy->kind && types[i].size == npy->item_size)
			return types[i].name;
	return NULL;
}

static bool __attribute__((format(printf, 2, 3))) fail(struct npy *npy, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(npy->error, sizeof(npy->error), format, args);
	va_end(args);
	return false;
}

/* The header is a Python dictionary. These functions consume one piece of it each. */

static bool take(const char **text, const char *token)
{
	*text += strspn(*text, " \t\r\n");
	if (strncmp(*text, token, strlen(token)))
		return false;
	*text += strlen(token);
	return true;
}

static bool take_string(const char **text, char *string, size_t size)
{
	size_t length = 0;
	char quote;

	if (!take(text, "'") && !take(text, "\""))
		return false;
	for (quote = (*text)[-1]; **text != quote; ++*text) {
		if (!isprint((unsigned char)**text) || length + 1 == size)
			return false;
		string[length++] = **text;
	}
	string[length] = '\0';
	++*text;
	return true;
}

static const char *describe_kind(char kind)
{
	switch (kind) {
	case 'b':
		return "booleans";
	case 'c':
		return "complex numbers";
	case 'O':
		return "pickled Python objects";
	case 'S':
	case 'U':
		return "strings";
	case 'M':
	case 'm':
		return "dates or times";
	case 'V':
		return "raw bytes";
	default:
		return "elements of an unsupported type";
	}
}

static bool take_descr(struct npy *npy, const char **text)
{
	char descr[32], *end;
	const char *type;

	if (take(text, "["))
		return fail(npy, "holds records (a structured dtype), not plain numbers");
	if (!take_string(text, descr, sizeof(descr)) || !descr[0])
		return fail(npy, "the header's 'descr' is not a dtype");

	type = descr + !!strchr("<>|=", descr[0]);
	npy->big_endian = descr[0] == '>';
	npy->kind = (enum npy_kind)type[0];
	if (type[0]) {
		npy->item_size = strtoul(type + 1, &end, 10);
		if (!*end && npy_type_name(npy))
			return true;
	}
	return fail(npy, "holds %s ('%s'); save integers, or floats of up to 64 bits",
		    describe_kind(type[0]), descr);
}

static bool take_order(struct npy *npy, const char **text)
{
	npy->fortran_order = take(text, "True");
	return npy->fortran_order || take(text, "False") ||
	       fail(npy, "the header's 'fortran_order' is neither True nor False");
}

static bool take_shape(struct npy *npy, const char **text)
{
	struct npy_shape *shape = &npy->shape;
	bool more = take(text, "(");
	char *end;

	shape->ndim = 0;
	if (!more)
		return fail(npy, "the header's 'shape' is not a tuple");
	while (!take(text, ")")) {
		if (!more || !isdigit((unsigned char)**text))
			return fail(npy, "the header's 'shape' is not a tuple of sizes");
		if (shape->ndim == NPY_MAX_DIMS)
			return fail(npy, "has more than %d dimensions", NPY_MAX_DIMS);
		/* A size that overflows becomes the maximum, which count_elements() refuses. */
		shape->dims[shape->ndim++] = strtoul(*text, &end, 10);
		*text = end;
		/* Files from Python 2 mark long integers. */
		take(text, "L");
		more = take(text, ",");
	}
	return true;
}

static bool parse_header(struct npy *npy, const char *text)
{
	static const struct {
		const char *name;
		bool (*take)(struct npy *npy, const char **text);
	} keys[] = {
		{ "descr", take_descr },
		{ "fortran_order", take_order },
		{ "shape", take_shape },
	};
	const size_t num_keys = sizeof(keys) / sizeof(*keys);
	bool more = take(&text, "{");
	unsigned int seen = 0;
	char key[32];
	size_t i;

	while (!take(&text, "}")) {
		if (!more || !take_string(&text, key, sizeof(key)) || !take(&text, ":"))
			return fail(npy, "the header is not a Python dictionary");
		for (i = 0; strcmp(key, keys[i].name);)
			if (++i == num_keys)
				return fail(npy, "the header has the unknown key '%s'", key);
		if (!keys[i].take(npy, &text))
			return false;
		seen |= 1U << i;
		more = take(&text, ",");
	}
	for (i = 0; i < num_keys; i++)
		if (!(seen & 1U << i))
			return fail(npy, "the header has no '%s'", keys[i].name);
	return true;
}

static bool count_elements(struct npy *npy)
{
	/* Zeroes are left out, so that callers can multiply any of the dimensions safely. */
	ptrdiff_t bytes = (ptrdiff_t)npy->item_size;
	unsigned int long_dims = 0;

	npy->count = 1;
	for (unsigned int i = 0; i < npy->shape.ndim; i++) {
		size_t dim = npy->shape.dims[i];

		if (dim && __builtin_mul_overflow(bytes, dim, &bytes))
			return fail(npy, "the shape is larger than any memory");
		npy->count *= dim;
		long_dims += dim > 1;
	}
	if (long_dims < 2 || !npy->count)
		npy->fortran_order = false;
	return true;
}

static bool fail_truncated(struct npy *npy, size_t present)
{
	return fail(npy, "is cut short: the shape needs %zu bytes of data, but there are %zu",
		    npy->count * npy->item_size, present);
}

/* Finds a truncated file before the caller allocates memory for all that it promises. */
static bool check_length(struct npy *npy)
{
	off_t start = ftello(npy->file);
	struct stat st;

	if (start < 0 || fstat(fileno(npy->file), &st) || !S_ISREG(st.st_mode))
		return true;
	if (st.st_size - start < (off_t)(npy->count * npy->item_size))
		return fail_truncated(npy, st.st_size - start);
	return true;
}

static bool read_header_part(struct npy *npy, void *data, size_t size)
{
	if (fread(data, 1, size, npy->file) == size)
		return true;
	return fail(npy, "%s", ferror(npy->file) ? strerror(errno) : "is cut short in its header");
}

bool npy_open(struct npy *npy, FILE *file)
{
	char magic[MAGIC_SIZE] = { 0 }, header[MAX_HEADER + 1];
	uint8_t version[2];
	uint32_t length = 0;

	*npy = (struct npy){ .file = file };
	if (!fread(magic, 1, sizeof(magic), file))
		return fail(npy, "%s", ferror(file) ? strerror(errno) : "is empty");
	if (!memcmp(magic, "PK\3\4", 4))
		return fail(npy, "is a zip archive, such as .npz; save one array with numpy.save");
	if (memcmp(magic, MAGIC, sizeof(magic)))
		return fail(npy, "is not a .npy file; write it with numpy.save");

	if (!read_header_part(npy, version, sizeof(version)))
		return false;
	if (version[0] < 1 || version[0] > 3 || version[1])
		return fail(npy, "has format version %u.%u; 1.0, 2.0 and 3.0 are known", version[0],
			    version[1]);
	if (!read_header_part(npy, &length, version[0] == 1 ? sizeof(uint16_t) : sizeof(length)))
		return false;
	if (length > MAX_HEADER)
		return fail(npy, "has a header of %u bytes; the limit is %d", length, MAX_HEADER);
	if (!read_header_part(npy, header, length))
		return false;
	header[length] = '\0';
	return parse_header(npy, header) && count_elements(npy) && check_length(npy);
}

static void swap_bytes(void *data, size_t count, size_t item_size)
{
	uint16_t *u16 = data;
	uint32_t *u32 = data;
	uint64_t *u64 = data;

	for (size_t i = 0; item_size == 2 && i < count; i++)
		u16[i] = bswap_16(u16[i]);
	for (size_t i = 0; item_size == 4 && i < count; i++)
		u32[i] = bswap_32(u32[i]);
	for (size_t i = 0; item_size == 8 && i < count; i++)
		u64[i] = bswap_64(u64[i]);
}

bool npy_read(struct npy *npy, void *data, size_t count)
{
	size_t size = count * npy->item_size;
	size_t got = size ? fread(data, 1, size, npy->file) : 0;

	npy->bytes_read += got;
	if (ferror(npy->file))
		return fail(npy, "%s", strerror(errno));
	if (got < size)
		return fail_truncated(npy, npy->bytes_read);
	if (npy->big_endian)
		swap_bytes(data, count, npy->item_size);
	return true;
}

/* Each size is a constant here, so that copying an element is no call. */
static void copy_item(void *to, const void *from, size_t size)
{
	if (size == 1)
		memcpy(to, from, 1);
	else if (size == 2)
		memcpy(to, from, 2);
	else if (size == 4)
		memcpy(to, from, 4);
	else
		memcpy(to, from, 8);
}

bool npy_read_c_order(struct npy *npy, void *data)
{
	size_t strides[NPY_MAX_DIMS] = { 0 }, index[NPY_MAX_DIMS] = { 0 };
	const struct npy_shape *shape = &npy->shape;
	size_t stride = npy->item_size, offset = 0;
	uint64_t block[8192] = { 0 };

	if (!npy->fortran_order)
		return npy_read(npy, data, npy->count);

	for (unsigned int d = shape->ndim; d--; stride *= shape->dims[d])
		strides[d] = stride;
	for (size_t left = npy->count, count; left; left -= count) {
		count = sizeof(block) / npy->item_size;
		count = count < left ? count : left;
		if (!npy_read(npy, block, count))
			return false;
		for (size_t i = 0; i < count; i++) {
			copy_item((char *)data + offset, (char *)block + i * npy->item_size,
				  npy->item_size);
			/* Count like an odometer whose first wheel is the fastest. */
			for (unsigned int d = 0; d < shape->ndim; d++) {
				offset += strides[d];
				if (++index[d] < shape->dims[d])
					break;
				offset -= index[d] * strides[d];
				index[d] = 0;
			}
		}
	}
	return true;
}

static double half_value(uint16_t bits)
{
	int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
	double magnitude;

	if (exponent == 0x1f)
		magnitude = fraction ? NAN : INFINITY;
	else if (exponent)
		magnitude = ldexp(0x400 + fraction, exponent - 25);
	else
		magnitude = ldexp(fraction, -24);
	return bits & 0x8000 ? -magnitude : magnitude;
}

double npy_value(const struct npy *npy, const void *data, size_t index)
{
	unsigned int spare_bits = 64 - 8 * npy->item_size;
	union {
		uint64_t bits;
		float f32;
		double f64;
	} item = { 0 };

	copy_item(&item, (const char *)data + index * npy->item_size, npy->item_size);
	if (npy->kind == NPY_UNSIGNED)
		return (double)item.bits;
	if (npy->kind == NPY_SIGNED)
		return (double)((int64_t)(item.bits << spare_bits) >> spare_bits);
	if (npy->item_size == 2)
		return half_value(item.bits);
	return npy->item_size == 4 ? item.f32 : item.f64;
}

const char *npy_shape_text(const struct npy_shape *shape, char text[NPY_SHAPE_TEXT])
{
	char *end = stpcpy(text, "(");

	for (unsigned int i = 0; i < shape->ndim; i++)
		end += sprintf(end, i ? ", %zu" : "%zu", shape->dims[i]);
	sprintf(end, shape->ndim == 1 ? ",)" : ")");
	return text;
}

void npy_write_header(FILE *file, enum npy_kind kind, size_t item_size,
		      const struct npy_shape *shape)
{
	static const uint8_t version[2] = { 1, 0 };
	char text[NPY_SHAPE_TEXT], header[NPY_SHAPE_TEXT + 64];
	uint16_t length;
	const size_t prefix = MAGIC_SIZE + sizeof(version) + sizeof(length);

	length = snprintf(header, sizeof(header),
			  "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': %s, }",
			  item_size == 1 ? '|' : '<', kind, item_size, npy_shape_text(shape, text));
	length += DATA_ALIGN - (prefix + length) % DATA_ALIGN;

	fputs(MAGIC, file);
	fwrite(version, sizeof(version), 1, file);
	fwrite(&length, sizeof(length), 1, file);
	fprintf(file, "%-*s\n", length - 1, header);
}
