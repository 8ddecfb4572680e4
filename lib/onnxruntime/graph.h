/* SPDX-License-Identifier: MIT */
/* Plain views of ONNX Runtime's nodes and values. What cannot be read counts as absent. */
#ifndef ORT_NPU_GRAPH_H
#define ORT_NPU_GRAPH_H

#include <stdbool.h>

#include <onnxruntime_c_api.h>

#define MAX_RANK    8
#define MAX_INPUTS  9
#define MAX_OUTPUTS 3

#define ONNX(type) ONNX_TENSOR_ELEMENT_DATA_TYPE_##type

extern const OrtApi *ort;

/**
 * struct tensor - A value of the graph, or of one run.
 * @info: The graph's value, or NULL for an optional one that is absent.
 * @type: Its elements, or 0 if it is absent.
 * @rank: Entries in @dims, or -1 if that is unknown or too many.
 * @dims: Its shape. In the graph, -1 stands for a size that varies.
 * @data: Its contents, which in the graph only a constant has.
 * @index: Its place among the inputs or outputs of a fused node.
 */
struct tensor {
	const OrtValueInfo *info;
	ONNXTensorElementDataType type;
	int rank;
	int64_t dims[MAX_RANK];
	const void *data;
	size_t index;
};

/* With no @handle it is no node, and has nothing else either. */
struct node {
	const OrtNode *handle;
	const OrtValueInfo *inputs[MAX_INPUTS];
	const OrtValueInfo *outputs[MAX_OUTPUTS];
};

/* Whether @status is a success. It is released. */
bool ort_ok(OrtStatus *status);
__attribute__((format(printf, 1, 2))) OrtStatus *ort_fail(const char *format, ...);

struct tensor tensor_of(const OrtValueInfo *info);
/* Gives @tensor the type, shape and contents of @value. */
OrtStatus *tensor_read(struct tensor *tensor, const OrtValue *value);
/* The product of @tensor's sizes from @first up to @end, or -1 if one is unknown. */
int64_t tensor_span(const struct tensor *tensor, int first, int end);

static inline int64_t tensor_count(const struct tensor *tensor)
{
	return tensor->rank < 0 ? -1 : tensor_span(tensor, 0, tensor->rank);
}

struct node node_of(const OrtNode *handle);
/* Whether ONNX Runtime has given @node NHWC images, as it does once a provider has claimed it. */
bool node_is_nhwc(const struct node *node);
/* @domain is "" for ONNX's own operators, in either layout. */
bool node_is(const struct node *node, const char *domain, const char *type);
/* Reads an attribute of at most @size bytes, if @node has it. Returns false if it does not fit. */
bool node_attribute(const struct node *node, const char *name, OrtOpAttrType type, void *value,
		    size_t size);
int64_t node_integer(const struct node *node, const char *name, int64_t otherwise);
float node_float(const struct node *node, const char *name, float otherwise);

struct node producer_of(const OrtValueInfo *value);
/* All who read @value, or 0 if they are more than @room or it also leaves the graph. */
size_t consumers_of(const OrtValueInfo *value, const OrtNode **nodes, size_t room);
/* The node that alone reads @value, if that is ONNX's operator @type. */
struct node only_consumer(const OrtValueInfo *value, const char *type);

#endif /* ORT_NPU_GRAPH_H */
