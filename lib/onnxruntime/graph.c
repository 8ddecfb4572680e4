// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "graph.h"

#define MAX_CONSUMERS 16

const OrtApi *ort;

bool ort_ok(OrtStatus *status)
{
	if (status)
		ort->ReleaseStatus(status);
	return !status;
}

OrtStatus *ort_fail(const char *format, ...)
{
	char message[512] = "NPU: ";
	size_t used = strlen(message);
	va_list args;

	va_start(args, format);
	vsnprintf(message + used, sizeof(message) - used, format, args);
	va_end(args);
	/* Not ORT_EP_FAIL, on which Python would go on with the CPU and hide the error. */
	return ort->CreateStatus(ORT_FAIL, message);
}

static void read_shape(struct tensor *tensor, const OrtTensorTypeAndShapeInfo *shape)
{
	size_t rank;

	if (ort_ok(ort->GetTensorElementType(shape, &tensor->type)) &&
	    ort_ok(ort->GetDimensionsCount(shape, &rank)) && rank <= MAX_RANK &&
	    ort_ok(ort->GetDimensions(shape, tensor->dims, rank)))
		tensor->rank = (int)rank;
	else
		tensor->rank = -1;
}

OrtStatus *tensor_read(struct tensor *tensor, const OrtValue *value)
{
	OrtTensorTypeAndShapeInfo *shape;
	OrtStatus *status = ort->GetTensorTypeAndShape(value, &shape);

	if (status)
		return status;
	read_shape(tensor, shape);
	ort->ReleaseTensorTypeAndShapeInfo(shape);
	if (tensor->rank < 0)
		return ort_fail("a tensor has more than %d dimensions", MAX_RANK);
	return ort->GetTensorData(value, &tensor->data);
}

struct tensor tensor_of(const OrtValueInfo *info)
{
	const OrtTensorTypeAndShapeInfo *shape;
	struct tensor tensor = { .info = info, .rank = -1 };
	const OrtTypeInfo *type;
	const OrtValue *value;
	bool constant;

	if (!info)
		return tensor;
	if (ort_ok(ort->ValueInfo_IsConstantInitializer(info, &constant)) && constant &&
	    ort_ok(ort->ValueInfo_GetInitializerValue(info, &value)) && value)
		ort_ok(tensor_read(&tensor, value));
	else if (ort_ok(ort->GetValueInfoTypeInfo(info, &type)) &&
		 ort_ok(ort->CastTypeInfoToTensorInfo(type, &shape)) && shape)
		read_shape(&tensor, shape);
	return tensor;
}

int64_t tensor_span(const struct tensor *tensor, int first, int end)
{
	int64_t count = 1;

	for (int i = first; i < end; i++)
		if (tensor->dims[i] < 0 || __builtin_mul_overflow(count, tensor->dims[i], &count))
			return -1;
	return count;
}

struct node node_of(const OrtNode *handle)
{
	struct node node = { .handle = handle };
	size_t inputs, outputs;

	if (handle && ort_ok(ort->Node_GetNumInputs(handle, &inputs)) && inputs <= MAX_INPUTS &&
	    ort_ok(ort->Node_GetNumOutputs(handle, &outputs)) && outputs <= MAX_OUTPUTS &&
	    ort_ok(ort->Node_GetInputs(handle, node.inputs, inputs)) &&
	    ort_ok(ort->Node_GetOutputs(handle, node.outputs, outputs)))
		return node;
	return (struct node){ 0 };
}

static bool is_in(const struct node *node, const char *domain)
{
	const char *its_domain;

	return node->handle && ort_ok(ort->Node_GetDomain(node->handle, &its_domain)) &&
	       !strcmp(its_domain, domain);
}

bool node_is_nhwc(const struct node *node)
{
	return is_in(node, "com.ms.internal.nhwc");
}

bool node_is(const struct node *node, const char *domain, const char *type)
{
	const char *its_type;

	return (is_in(node, domain) || (!*domain && node_is_nhwc(node))) &&
	       ort_ok(ort->Node_GetOperatorType(node->handle, &its_type)) &&
	       !strcmp(its_type, type);
}

bool node_attribute(const struct node *node, const char *name, OrtOpAttrType type, void *value,
		    size_t size)
{
	const OrtOpAttr *attribute = NULL;

	if (!ort_ok(ort->Node_GetAttributeByName(node->handle, name, &attribute)) || !attribute)
		return true;
	return ort_ok(ort->ReadOpAttr(attribute, type, value, size, &size));
}

int64_t node_integer(const struct node *node, const char *name, int64_t otherwise)
{
	node_attribute(node, name, ORT_OP_ATTR_INT, &otherwise, sizeof(otherwise));
	return otherwise;
}

float node_float(const struct node *node, const char *name, float otherwise)
{
	node_attribute(node, name, ORT_OP_ATTR_FLOAT, &otherwise, sizeof(otherwise));
	return otherwise;
}

struct node producer_of(const OrtValueInfo *value)
{
	const OrtNode *handle = NULL;

	if (value)
		ort_ok(ort->ValueInfo_GetValueProducer(value, &handle, NULL));
	return node_of(handle);
}

size_t consumers_of(const OrtValueInfo *value, const OrtNode **nodes, size_t room)
{
	int64_t places[MAX_CONSUMERS];
	size_t count;
	bool leaves;

	if (value && ort_ok(ort->ValueInfo_IsGraphOutput(value, &leaves)) && !leaves &&
	    ort_ok(ort->ValueInfo_GetValueNumConsumers(value, &count)) && count <= room &&
	    count <= MAX_CONSUMERS &&
	    ort_ok(ort->ValueInfo_GetValueConsumers(value, nodes, places, count)))
		return count;
	return 0;
}

struct node only_consumer(const OrtValueInfo *value, const char *type)
{
	const OrtNode *handle;
	struct node node = node_of(consumers_of(value, &handle, 1) ? handle : NULL);

	return node_is(&node, "", type) ? node : (struct node){ 0 };
}
