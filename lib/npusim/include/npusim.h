/* SPDX-License-Identifier: MIT */
/*
 * libnpusim: the NPU itself. A host, such as QEMU or libnpu's "sim" backend,
 * gives it memory and an interrupt line, and drives it through its registers.
 */
#ifndef NPUSIM_H
#define NPUSIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum npusim_isa {
	NPUSIM_ISA_AUTO,
	NPUSIM_ISA_PORTABLE,
	NPUSIM_ISA_AVX2,
	NPUSIM_ISA_AVX512,
};

enum npusim_engine {
	NPUSIM_ENGINE_FAST,
	NPUSIM_ENGINE_CLOCKED,
};

/* Geometry decides modelled cycles, and the last three wall time. Neither changes a result. */
struct npusim_config {
	uint32_t rows;
	uint32_t cols;
	uint32_t clock_mhz;
	uint32_t sram_kib;
	uint32_t link_mbps;
	uint32_t weight_mbps;
	uint32_t weight_buffers;
	uint32_t activation_kib;
	uint32_t threads;
	enum npusim_isa isa;
	enum npusim_engine engine;
};

/* Why a call failed, for the user. */
struct npusim_error {
	char text[256];
};

/* A device key as users write it. */
struct npusim_setting {
	const char *key;
	const char *value;
};

/* The name and description of device key @index, or false past the last. */
bool npusim_describe_key(unsigned int index, const char **name, const char **help);

/* Applies @settings to the defaults; a preset goes first wherever it stands. 0 or -EINVAL. */
int npusim_configure(struct npusim_config *config, const struct npusim_setting *settings,
		     size_t count, struct npusim_error *error);

/* The same, from "KEY=VALUE,...". */
int npusim_configure_text(struct npusim_config *config, const char *text,
			  struct npusim_error *error);

/* Faults of the link, which only the host can act out. */
enum npusim_link_fault {
	NPUSIM_AER_FATAL,
	NPUSIM_AER_NONFATAL,
	NPUSIM_AER_CORRECTABLE,
	NPUSIM_REMOVAL,
};

/**
 * struct npusim_host - What the device is plugged into.
 * @map: Returns the 4 KiB of RAM at a page-aligned DMA address, or NULL. The
 *	pointer must stay good until the host calls npusim_forget_dma() for it.
 * @interrupt: Raises an MSI-X vector.
 * @link_fault: Optional. A fault script asks for this. Called like @interrupt.
 * @lock: Optional. Takes the lock under which the host changes its memory map
 *	and resets the device. @map and @interrupt are called with it held.
 * @unlock: Releases it.
 * @written: Optional. The device has written to adjacent pages that @map returned.
 * @thread_start: Optional. The engine thread has started.
 * @thread_stop: Optional. It is about to end.
 * @bad_access: Optional. A register access was refused, and why, in words.
 *
 * Only @interrupt may call into the device. @written and @bad_access can run on
 * any thread that has called into it, the others only on the engine thread.
 */
struct npusim_host {
	void *(*map)(void *opaque, uint64_t dma_address, bool write);
	void (*interrupt)(void *opaque, unsigned int vector);
	void (*link_fault)(void *opaque, enum npusim_link_fault fault);
	void (*lock)(void *opaque);
	void (*unlock)(void *opaque);
	void (*written)(void *opaque, void *start, size_t size);
	void (*thread_start)(void *opaque);
	void (*thread_stop)(void *opaque);
	void (*bad_access)(void *opaque, uint64_t offset, const char *reason);
};

struct npusim;

/* Starts a device in its reset state. Returns 0 or a negative errno. */
int npusim_create(const struct npusim_config *config, const struct npusim_host *host, void *opaque,
		  struct npusim **result, struct npusim_error *error);

/* Joins the engine thread, so the caller must not hold the host's lock. */
void npusim_destroy(struct npusim *sim);

/* Register accesses of 4 or 8 bytes. They never block, and any thread may make them. */
__attribute__((nonnull)) uint64_t npusim_read(struct npusim *sim, uint64_t offset,
					      unsigned int size);
__attribute__((nonnull)) void npusim_write(struct npusim *sim, uint64_t offset, uint64_t value,
					   unsigned int size);

/*
 * The calls below wait for the end of the current slice, and may be made with
 * the host's lock held.
 */

/* A hard reset: power-on or FLR. */
void npusim_reset(struct npusim *sim);

/* While paused, the device touches no memory and raises no interrupt. */
void npusim_set_paused(struct npusim *sim, bool paused);

/* Drops the pointers that npusim_host.map gave for DMA addresses @first to @last. */
void npusim_forget_dma(struct npusim *sim, uint64_t first, uint64_t last);

/* Runs a fault script, as Documentation/faults.rst describes. -EINVAL runs none of it. */
int npusim_inject(struct npusim *sim, const char *script, struct npusim_error *error);

/* How many faults have struck so far. It does not wait. */
uint64_t npusim_faults_struck(struct npusim *sim);

#endif /* NPUSIM_H */
