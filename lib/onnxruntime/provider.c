// SPDX-License-Identifier: MIT
/* What ONNX Runtime finds when it loads the plug-in: a factory, its providers, and their kernels. */
#include <stdlib.h>

#include "product.h"

#define EXPORT __attribute__((visibility("default")))

/* The ID of the PCI device's vendor. */
#define VENDOR_ID 0x1af4

/* Each of these starts with ONNX Runtime's part, so a pointer to that points to the whole. */

struct factory {
	OrtEpFactory base;
	struct npu_device *dev;
};

struct provider {
	OrtEp base;
	struct npu_device *dev;
};

struct kernel {
	OrtNodeComputeInfo base;
	struct npu_device *dev;
	size_t num_products;
	struct product products[];
};

static const char name[] = "NPUExecutionProvider";

static OrtStatus *out_of_memory(void)
{
	return ort_fail("out of memory");
}

static OrtStatus *kernel_create_state(OrtNodeComputeInfo *base, OrtNodeComputeContext *context,
				      void **state)
{
	*state = NULL;
	return NULL;
}

static void kernel_release_state(OrtNodeComputeInfo *base, void *state)
{
}

static OrtStatus *kernel_compute(OrtNodeComputeInfo *base, void *state, OrtKernelContext *context)
{
	struct kernel *kernel = (struct kernel *)base;
	OrtStatus *status = NULL;

	for (size_t i = 0; i < kernel->num_products && !status; i++)
		status = product_run(&kernel->products[i], kernel->dev, context);
	return status;
}

static void release_kernels(OrtEp *base, OrtNodeComputeInfo **kernels, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct kernel *kernel = (struct kernel *)kernels[i];

		for (size_t j = 0; kernel && j < kernel->num_products; j++)
			product_release(&kernel->products[j], kernel->dev);
		free(kernel);
		kernels[i] = NULL;
	}
}

static bool is_taken(const OrtNode *const *taken, size_t count, const struct unit *unit)
{
	for (size_t i = count; i--;)
		for (size_t j = 0; j < unit->num_nodes; j++)
			if (taken[i] == unit->nodes[j])
				return true;
	return false;
}

/*
 * Calls @found with each unit of @graph. Nodes come in topological order, so a
 * DynamicQuantizeLinear takes its MatMulIntegers before they are tried alone.
 */
static OrtStatus *for_each_unit(struct npu_device *dev, const OrtGraph *graph,
				OrtStatus *(*found)(const struct unit *unit, void *data),
				void *data)
{
	size_t count = 0, num_taken = 0;
	OrtStatus *status = ort->Graph_GetNumNodes(graph, &count);
	const OrtNode **nodes = calloc(2 * count + 1, sizeof(const OrtNode *));
	struct unit *unit = malloc(sizeof(*unit));

	if (!status && (!nodes || !unit))
		status = out_of_memory();
	else if (!status)
		status = ort->Graph_GetNodes(graph, nodes, count);

	for (size_t i = 0; nodes && unit && i < count && !status; i++) {
		if (!unit_match(unit, dev, nodes[i]) || is_taken(nodes + count, num_taken, unit))
			continue;
		for (size_t j = 0; j < unit->num_nodes; j++)
			nodes[count + num_taken++] = unit->nodes[j];
		status = found(unit, data);
	}
	free(unit);
	free(nodes);
	return status;
}

static OrtStatus *claim(const struct unit *unit, void *support)
{
	static const OrtNodeFusionOptions options = { ORT_API_VERSION,
						      .drop_constant_initializers = true };

	return ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, unit->nodes,
								  unit->num_nodes, &options);
}

static OrtStatus *get_capability(OrtEp *base, const OrtGraph *graph, OrtEpGraphSupportInfo *support)
{
	return for_each_unit(((struct provider *)base)->dev, graph, claim, support);
}

struct compilation {
	struct npu_device *dev;
	const OrtNode *fused;
	OrtNodeComputeInfo **kernel;
};

static OrtStatus *create_kernel(const struct unit *unit, void *data)
{
	const struct compilation *compilation = data;
	OrtStatus *status = NULL;
	struct kernel *kernel;

	if (*compilation->kernel)
		return ort_fail("a fused node has fallen apart");
	kernel = calloc(1, sizeof(*kernel) + unit->num_products * sizeof(struct product));
	if (!kernel)
		return out_of_memory();
	kernel->base = (OrtNodeComputeInfo){ ORT_API_VERSION, kernel_create_state, kernel_compute,
					     kernel_release_state };
	kernel->dev = compilation->dev;
	*compilation->kernel = &kernel->base;

	for (size_t i = 0; i < unit->num_products && !status; i++) {
		kernel->products[kernel->num_products++] = unit->products[i];
		status = product_prepare(&kernel->products[i], kernel->dev, compilation->fused);
	}
	return status;
}

static OrtStatus *compile(OrtEp *base, const OrtGraph **graphs, const OrtNode **fused, size_t count,
			  OrtNodeComputeInfo **kernels, OrtNode **context_nodes)
{
	struct npu_device *dev = ((struct provider *)base)->dev;

	for (size_t i = 0; i < count; i++) {
		struct compilation compilation = { dev, fused[i], &kernels[i] };
		OrtStatus *status;

		kernels[i] = NULL;
		status = for_each_unit(dev, graphs[i], create_kernel, &compilation);
		if (status || !kernels[i]) {
			release_kernels(base, kernels, i + 1);
			return status ?: ort_fail("a fused node holds no product");
		}
	}
	return NULL;
}

static const char *provider_name(const OrtEp *base)
{
	return name;
}

static OrtStatus *preferred_layout(OrtEp *base, OrtEpDataLayout *layout)
{
	*layout = OrtEpDataLayout_NHWC;
	return NULL;
}

static OrtStatus *create_provider(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
				  const OrtKeyValuePairs *const *metadata, size_t num_devices,
				  const OrtSessionOptions *options, const OrtLogger *logger,
				  OrtEp **result)
{
	struct provider *provider = malloc(sizeof(*provider));

	if (!provider)
		return out_of_memory();
	*provider = (struct provider){
		.base.ort_version_supported = ORT_API_VERSION,
		.base.GetName = provider_name,
		.base.GetCapability = get_capability,
		.base.Compile = compile,
		.base.ReleaseNodeComputeInfos = release_kernels,
		.base.GetPreferredDataLayout = preferred_layout,
		.dev = ((struct factory *)factory)->dev,
	};
	*result = &provider->base;
	return NULL;
}

static void release_provider(OrtEpFactory *factory, OrtEp *provider)
{
	free(provider);
}

/* ONNX Runtime may not know the NPU as hardware, and "sim" is none, so it goes with the CPU. */
static OrtStatus *list_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
			       size_t num_hardware, OrtEpDevice **devices, size_t room,
			       size_t *count)
{
	*count = 0;
	for (size_t i = 0; i < num_hardware && room; i++) {
		if (ort->HardwareDevice_Type(hardware[i]) == OrtHardwareDeviceType_CPU) {
			*count = 1;
			return ort->GetEpApi()->CreateEpDevice(factory, hardware[i], NULL, NULL,
							       devices);
		}
	}
	return NULL;
}

static const char *factory_name(const OrtEpFactory *factory)
{
	return name;
}

static const char *factory_vendor(const OrtEpFactory *factory)
{
	return "libnpu";
}

static uint32_t factory_vendor_id(const OrtEpFactory *factory)
{
	return VENDOR_ID;
}

static const char *factory_version(const OrtEpFactory *factory)
{
	return VERSION;
}

static OrtStatus *no_data_transfer(OrtEpFactory *factory, OrtDataTransferImpl **transfer)
{
	*transfer = NULL;
	return NULL;
}

static bool no_streams(const OrtEpFactory *factory)
{
	return false;
}

EXPORT OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *api,
				    const OrtLogger *logger, OrtEpFactory **factories, size_t room,
				    size_t *count);
EXPORT OrtStatus *ReleaseEpFactory(OrtEpFactory *factory);

OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *api,
			     const OrtLogger *logger, OrtEpFactory **factories, size_t room,
			     size_t *count)
{
	struct factory *factory;

	ort = api->GetApi(ORT_API_VERSION);
	if (!ort)
		return api->GetApi(1)->CreateStatus(
			ORT_FAIL, "NPU: this plug-in was built for a newer ONNX Runtime");
	factory = room ? malloc(sizeof(*factory)) : NULL;
	if (!factory)
		return out_of_memory();

	factory->base = (OrtEpFactory){
		.ort_version_supported = ORT_API_VERSION,
		.GetName = factory_name,
		.GetVendor = factory_vendor,
		.GetVendorId = factory_vendor_id,
		.GetVersion = factory_version,
		.GetSupportedDevices = list_devices,
		.CreateEp = create_provider,
		.ReleaseEp = release_provider,
		.CreateDataTransfer = no_data_transfer,
		.IsStreamAware = no_streams,
	};
	if (npu_open(NULL, &factory->dev)) {
		free(factory);
		return ort_fail("%s", npu_last_error());
	}
	*factories = &factory->base;
	*count = 1;
	return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory)
{
	npu_close(((struct factory *)factory)->dev);
	free(factory);
	return NULL;
}
