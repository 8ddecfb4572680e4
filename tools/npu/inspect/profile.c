// SPDX-License-Identifier: MIT
/*
 * The device counts by the job. Its own timing model, given how much of each
 * operation's weights was in the SRAM, tells what each of them contributed.
 */
#include <math.h>
#include <string.h>

#include <npusim_timing.h>

#include "trace.h"

static int compare_layers(const void *first, const void *second)
{
	const struct layer *a = first, *b = second;

	return COMPARE(a->client->number, b->client->number) ?:
		       COMPARE(a->count, b->count)	     ?:
		       memcmp(a->commands, b->commands, a->count * sizeof(*a->commands));
}

/* Frameworks move their buffers, and scale their input anew, from one run to the next. */
static void forget_buffer(struct npu_operand *operand)
{
	*operand = (struct npu_operand){ .type = operand->type, .flags = operand->flags };
}

static struct layer *find_layer(struct profile *profile, const struct client *client,
				const struct operation *operation)
{
	size_t size = operation->count * sizeof(*operation->commands);
	struct npu_command commands[NPU_MAX_CHAIN];
	struct layer key = { client, commands, operation->count }, *layer;
	bool is_new;

	memcpy(commands, operation->commands, size);
	for (struct npu_command *command = commands; command < commands + key.count; command++) {
		forget_buffer(&command->x);
		forget_buffer(&command->y);
		if (command->opcode == NPU_OP_PACK || !command->format.type)
			forget_buffer(&command->w);
		command->bias = 0;
		command->table = 0;
	}

	layer = intern(&profile->tree, &key, sizeof(key), compare_layers, &is_new);
	if (is_new) {
		layer->commands = memcpy(host_alloc(1, size), commands, size);
		layer->name = operation_name(operation);
		*APPEND(profile->layers, profile->nr_layers) = layer;
		layer->number = profile->nr_layers;
	}
	return layer;
}

static void model(const struct npu_info *info, const struct operation *operation,
		  uint64_t missed_bytes, uint64_t *counters)
{
	const struct npusim_config config = {
		.rows = info->rows,
		.cols = info->cols,
		.clock_mhz = info->clock_mhz,
		.link_mbps = info->link_mbps,
		.weight_mbps = info->weight_mbps,
		.weight_buffers = info->weight_buffers,
		.activation_kib = info->activation_bytes / 1024,
	};
	const struct npusim_operation costed = {
		.commands = operation->commands,
		.shapes = operation->shapes,
		.count = operation->count,
		.missed_bytes = missed_bytes,
	};

	npusim_add_cost(&config, &costed, counters);
}

/*
 * At submit, @resident of these @size bytes of weights had a slot, and @noted
 * of the whole job's. What changed before the job ran is spread evenly.
 */
static uint64_t bytes_missed(const struct job *job, double noted, double size, double resident)
{
	const __le64 *counters = job->done->completion.counters;
	double hit = (double)counters[NPU_COUNTER_WEIGHT_SRAM_BYTES];
	double missed = (double)counters[NPU_COUNTER_WEIGHT_LINK_BYTES];

	resident = fmin(resident, size);
	if (hit < noted)
		return llround(size - resident * hit / noted);
	return missed > 0 ? llround((size - resident) * missed / (hit + missed - noted)) : 0;
}

static void add_steps(struct profile *profile, const struct job *job)
{
	const struct npu_log_job *record = job->record;
	const uint64_t *resident = (const uint64_t *)(record->commands + record->count);
	const struct client *client = job->program->client;
	double noted = 0;
	struct operation operation;

	for (uint32_t i = 0; i < record->count; i++)
		noted += (double)resident[i];

	for (uint32_t i = 0; i < record->count; i += operation.count) {
		uint64_t missed_bytes = 0;
		struct step *step;

		decode_operation(&operation, record->commands + i, record->count - i);
		if (!operation.is_valid)
			continue;
		step = APPEND(profile->steps, profile->nr_steps);
		step->layer = find_layer(profile, client, &operation);
		step->command = i;
		for (unsigned int j = 0; j < operation.count; j++) {
			if (operation.commands[j].format.type)
				missed_bytes += bytes_missed(job, noted,
							     (double)operation.shapes[j].w.bytes,
							     (double)resident[i + j]);
		}
		model(&client->open->info, &operation, missed_bytes, step->counters);
	}
}

/* By modelled cycles, so that the shares add up to the whole. */
static void share_engine_time(struct profile *profile, uint64_t engine_ns)
{
	double total = 0, so_far = 0;
	uint64_t given = 0;

	for (size_t i = 0; i < profile->nr_steps; i++)
		total += (double)profile->steps[i].counters[NPU_COUNTER_CYCLES] + 1;
	for (size_t i = 0; i < profile->nr_steps; i++) {
		uint64_t *counters = profile->steps[i].counters;

		so_far += (double)counters[NPU_COUNTER_CYCLES] + 1;
		counters[NPU_COUNTER_ENGINE_NS] = (uint64_t)((double)engine_ns * (so_far / total)) -
						  given;
		given += counters[NPU_COUNTER_ENGINE_NS];
	}
}

void profile_job(struct profile *profile, const struct job *job)
{
	const __le64 *measured;

	profile->nr_steps = 0;
	if (!job->done || job->done->completion.failed_seqno)
		return;
	measured = job->done->completion.counters;

	add_steps(profile, job);
	if (profile->nr_steps == 1)
		memcpy(profile->steps->counters, measured, sizeof(profile->steps->counters));
	else
		share_engine_time(profile, measured[NPU_COUNTER_ENGINE_NS]);

	for (struct step *step = profile->steps; step < profile->steps + profile->nr_steps;
	     step++) {
		step->layer->calls++;
		step->layer->jobs += 1 / (double)profile->nr_steps;
		for (size_t i = 0; i < NPU_NUM_COUNTERS; i++)
			step->layer->counters[i] += step->counters[i];
	}
}
