// SPDX-License-Identifier: MIT
/* What ggml finds when it loads the plug-in: a registry, its one device, and streams on that. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend.h"

struct npu_device *ggml_npu;

static char description[128];

void ggml_npu_error(const char *format, ...)
{
	char message[512], line[sizeof(message) + 8];
	ggml_log_callback log;
	void *user_data;
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	snprintf(line, sizeof(line), "NPU: %s\n", message);
	ggml_log_get(&log, &user_data);
	log(GGML_LOG_LEVEL_ERROR, line, user_data);
}

static const char *device_name(ggml_backend_dev_t device)
{
	return "NPU0";
}

static const char *stream_name(ggml_backend_t backend)
{
	return device_name(backend->device);
}

static void stream_free(ggml_backend_t backend)
{
	npu_program_destroy(backend->context);
	free(backend);
}

static ggml_backend_t stream_create(ggml_backend_dev_t device, const char *params)
{
	static ggml_guid guid = { 0x6c, 0x69, 0x62, 0x6e, 0x70, 0x75, 0x4e, 0x1d,
				  0x9b, 0x52, 0xc7, 0x0e, 0x83, 0xf4, 0x2a, 0x61 };
	struct ggml_backend *backend = malloc(sizeof(*backend));
	struct npu_program *program;

	if (!backend || npu_program_create(ggml_npu, &program)) {
		ggml_npu_error("%s", backend ? npu_last_error() : "out of memory");
		free(backend);
		return NULL;
	}
	*backend = (struct ggml_backend){
		.guid = &guid,
		.iface.get_name = stream_name,
		.iface.free = stream_free,
		.iface.graph_compute = ggml_npu_compute,
		.device = device,
		.context = program,
	};
	return backend;
}

static const char *device_description(ggml_backend_dev_t device)
{
	return description;
}

/* The device works in system memory, which counts as free, as it does for the CPU backend. */
static void device_memory(ggml_backend_dev_t device, size_t *available, size_t *total)
{
	*total = (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	*available = *total;
}

/* As an accelerator it would get weights, but llama.cpp would not compute in its memory. */
static enum ggml_backend_dev_type device_type(ggml_backend_dev_t device)
{
	return GGML_BACKEND_DEVICE_TYPE_IGPU;
}

static void device_properties(ggml_backend_dev_t device, struct ggml_backend_dev_props *props)
{
	*props = (struct ggml_backend_dev_props){
		.name = device_name(device),
		.description = description,
		.type = device_type(device),
		.caps.host_buffer = true,
		.caps.mmap_support = true,
	};
	device_memory(device, &props->memory_free, &props->memory_total);
}

static ggml_backend_buffer_type_t device_buffer_type(ggml_backend_dev_t device)
{
	return &ggml_npu_shared;
}

static ggml_backend_buffer_type_t *device_extra_buffer_types(ggml_backend_dev_t device)
{
	static ggml_backend_buffer_type_t types[] = { &ggml_npu_packed, NULL };

	return types;
}

static bool device_supports_buffer_type(ggml_backend_dev_t device, ggml_backend_buffer_type_t buft)
{
	return buft->device == device;
}

static const char *registry_name(ggml_backend_reg_t reg)
{
	return "NPU";
}

static size_t registry_device_count(ggml_backend_reg_t reg)
{
	return 1;
}

static ggml_backend_dev_t registry_device(ggml_backend_reg_t reg, size_t index)
{
	return &ggml_npu_device;
}

static void *registry_function(ggml_backend_reg_t reg, const char *name)
{
	return strcmp(name, "ggml_backend_dev_get_extra_bufts") ? NULL : device_extra_buffer_types;
}

static struct ggml_backend_reg registry = {
	.api_version = GGML_BACKEND_API_VERSION,
	.iface.get_name = registry_name,
	.iface.get_device_count = registry_device_count,
	.iface.get_device = registry_device,
	.iface.get_proc_address = registry_function,
};

struct ggml_backend_device ggml_npu_device = {
	.iface.get_name = device_name,
	.iface.get_description = device_description,
	.iface.get_memory = device_memory,
	.iface.get_type = device_type,
	.iface.get_props = device_properties,
	.iface.init_backend = stream_create,
	.iface.get_buffer_type = device_buffer_type,
	.iface.get_host_buffer_type = device_buffer_type,
	.iface.supports_op = ggml_npu_supports_op,
	.iface.supports_buft = device_supports_buffer_type,
	.reg = &registry,
};

static void open_device(void)
{
	struct npu_info info;

	/* ggml changes the structures above without changing GGML_BACKEND_API_VERSION. */
	if (strcmp(ggml_version(), BUILT_FOR_GGML) != 0) {
		ggml_npu_error(
			"this plug-in is for ggml %s, not %s; build it from that version's source",
			BUILT_FOR_GGML, ggml_version());
	} else if (npu_open(NULL, &ggml_npu) || npu_get_info(ggml_npu, &info)) {
		ggml_npu_error("%s", npu_last_error());
		npu_close(ggml_npu);
		ggml_npu = NULL;
	} else {
		snprintf(description, sizeof(description), "%ux%u systolic array (%s)", info.rows,
			 info.cols, info.name);
	}
}

__attribute__((visibility("default"))) ggml_backend_reg_t ggml_backend_init(void);

ggml_backend_reg_t ggml_backend_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, open_device);
	return ggml_npu ? &registry : NULL;
}
