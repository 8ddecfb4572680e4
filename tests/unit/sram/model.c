// SPDX-License-Identifier: MIT

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <linux/container_of.h>

#include "model.h"

static void empty_slot(struct model_slot *slot)
{
	if (slot->matrix && slot->matrix->runs >= slot->ready_at)
		slot->matrix->present--;
	else if (slot->matrix)
		slot->matrix->awaited--;
	slot->matrix = NULL;
}

static void fill(struct npu_residency *res, u32 slot, struct npu_residency_matrix *policy, u32 tile,
		 bool now)
{
	struct model_matrix *matrix = container_of(policy, struct model_matrix, policy);
	struct model *model = container_of(res, struct model, res);

	assert_true(slot < res->nr_slots && tile < policy->nr_tiles && matrix->live);
	empty_slot(&model->slots[slot]);
	model->slots[slot] = (struct model_slot){ matrix, tile, matrix->runs + !now };
	matrix->present += now;
	matrix->awaited += !now;
	model->fetched += now;
	model->callbacks++;
}

static void drop(struct npu_residency *res, u32 slot)
{
	struct model *model = container_of(res, struct model, res);

	assert_true(slot < res->nr_slots && model->slots[slot].matrix);
	empty_slot(&model->slots[slot]);
	model->callbacks++;
}

struct model *model_create(u32 slots)
{
	static const struct npu_residency_ops ops = { .fill = fill, .drop = drop };
	struct model *model = calloc(1, sizeof(*model));

	assert_non_null(model);
	model->slots = calloc(slots, sizeof(*model->slots));
	npu_residency_init(&model->res, &ops, calloc(slots, sizeof(*model->res.slots)), slots);
	return model;
}

void model_destroy(struct model *model)
{
	model_check(model);
	free(model->res.slots);
	free(model->slots);
	free(model);
}

static void drain_log(struct model *model)
{
	for (unsigned int i = 0; i < model->num_logged; i++) {
		const struct model_record *record = &model->log[i];
		struct model_matrix *matrix = &model->matrices[record->matrix];

		if (matrix->live)
			npu_residency_use(&model->res, &matrix->policy,
					  &model->clients[record->client], record->uses,
					  record->missed);
	}
	model->num_logged = 0;
}

static void log_merged_uses(struct model *model)
{
	for (unsigned int i = 0; i < model->num_merged; i++) {
		struct model_record record = model->merged[i];
		u32 *uses = &model->matrices[record.matrix].merged_uses[record.client];

		record.uses = *uses;
		*uses = 0;
		model->log[model->num_logged++] = record;
	}
	model->num_merged = 0;
}

static void use(struct model *model, unsigned int client, unsigned int index)
{
	struct model_matrix *matrix = &model->matrices[index];
	struct model_record record = { index, client, 1,
				       matrix->policy.nr_tiles - matrix->present };

	model->hits += matrix->present;
	model->streamed += record.missed;
	matrix->present += matrix->awaited;
	matrix->awaited = 0;
	matrix->runs++;

	if (record.missed) {
		log_merged_uses(model);
		model->log[model->num_logged++] = record;
	} else if (!matrix->merged_uses[client]++) {
		model->merged[model->num_merged++] = record;
	}
}

u64 model_run(struct model *model, unsigned int client, struct layers layers, unsigned int passes)
{
	u64 before = model->hits;

	while (passes--) {
		before = model->hits;
		for (unsigned int i = layers.first; i < layers.first + layers.count; i++) {
			if (model->matrices[i].live)
				use(model, client, i);
		}
		drain_log(model);
	}
	return model->hits - before;
}

void model_seal_at(struct model *model, unsigned int matrix, unsigned int client, u32 tiles)
{
	assert_true(matrix < MODEL_MATRICES);
	if (matrix >= model->num_matrices)
		model->num_matrices = matrix + 1;
	model->matrices[matrix].live = true;
	npu_residency_add(&model->res, &model->matrices[matrix].policy, &model->clients[client],
			  tiles);
}

struct layers model_seal(struct model *model, unsigned int client, unsigned int count, u32 tiles)
{
	struct layers layers = { model->num_matrices, count };

	while (count--)
		model_seal_at(model, model->num_matrices, client, tiles);
	return layers;
}

void model_free(struct model *model, unsigned int matrix)
{
	for (unsigned int client = 0; client < MODEL_CLIENTS; client++)
		model_unpin(model, client, matrix);
	npu_residency_remove(&model->res, &model->matrices[matrix].policy);
	model->matrices[matrix].live = false;
}

void model_close(struct model *model, unsigned int client)
{
	for (unsigned int i = 0; i < model->num_matrices; i++)
		model_unpin(model, client, i);
	npu_residency_remove_client(&model->res, &model->clients[client]);
	assert_int_equal(model->clients[client].resident, 0);
	model->clients[client] = (struct npu_residency_client){};
}

void model_lose_contents(struct model *model)
{
	for (u32 slot = 0; slot < model->res.nr_slots; slot++)
		empty_slot(&model->slots[slot]);
	log_merged_uses(model);
	model->num_logged = 0;
	npu_residency_restore(&model->res);
}

void model_prefetch(struct model *model, unsigned int client, struct layers layers)
{
	for (unsigned int i = layers.first; i < layers.first + layers.count; i++)
		npu_residency_prefetch(&model->res, &model->matrices[i].policy,
				       &model->clients[client]);
}

int model_pin(struct model *model, unsigned int client, unsigned int matrix)
{
	return npu_residency_pin(&model->res, &model->matrices[matrix].policy,
				 &model->clients[client], &model->matrices[matrix].pins[client]);
}

bool model_unpin(struct model *model, unsigned int client, unsigned int matrix)
{
	struct npu_residency_pin *pin = npu_residency_unpin(&model->res,
							    &model->matrices[matrix].policy,
							    &model->clients[client]);

	if (pin)
		assert_ptr_equal(pin, &model->matrices[matrix].pins[client]);
	return pin;
}

u32 model_resident(const struct model *model, struct layers layers)
{
	u32 tiles = 0;

	for (unsigned int i = layers.first; i < layers.first + layers.count; i++)
		tiles += model->matrices[i].present + model->matrices[i].awaited;
	return tiles;
}

static u32 heap_size(const struct npu_residency_node *node)
{
	u32 size = 0;

	for (; node; node = node->next) {
		assert_ptr_equal(*node->link, node);
		size += 1 + heap_size(node->child);
	}
	return size;
}

static void check_client(const struct model *model, const struct npu_residency_client *client)
{
	u32 resident = 0, pinned = 0, evictable = 0;

	for (unsigned int i = 0; i < model->num_matrices; i++) {
		const struct npu_residency_matrix *matrix = &model->matrices[i].policy;

		if (matrix->owner == client) {
			resident += matrix->resident;
			evictable += !matrix->pins;
		}
		for (const struct npu_residency_pin *pin = matrix->pins; pin; pin = pin->next)
			pinned += pin->client == client ? matrix->nr_tiles : 0;
	}
	assert_int_equal(client->resident, resident);
	assert_int_equal(client->pinned, pinned);
	assert_true(pinned <= model->res.pin_quota);
	assert_int_equal(heap_size(client->coldest), evictable);
	assert_int_equal(!!client->node.link, !!evictable);
	if (evictable)
		assert_true(container_of(model->res.largest, struct npu_residency_client, node)
				    ->resident >= resident);
}

static void check_matrix(const struct model *model, const struct model_matrix *matrix)
{
	const struct npu_residency_matrix *policy = &matrix->policy;
	u32 slot = policy->last_slot;

	assert_int_equal(policy->resident, matrix->present + matrix->awaited);
	assert_int_equal(!!policy->owner, !!policy->resident);
	assert_true(policy->loaded <= matrix->present);
	assert_true(matrix->live || !policy->resident);
	if (policy->pins)
		assert_int_equal(matrix->present, policy->nr_tiles);

	for (u32 tile = policy->resident; tile--; slot = model->res.slots[slot].prev) {
		assert_true(model->slots[slot].matrix == matrix && model->slots[slot].tile == tile);
		assert_true(model->res.slots[slot].matrix == policy &&
			    model->res.slots[slot].tile == tile);
	}
}

void model_check(const struct model *model)
{
	u32 used = 0, pinned = 0, evictable = 0;

	for (unsigned int i = 0; i < model->num_matrices; i++) {
		const struct npu_residency_matrix *matrix = &model->matrices[i].policy;

		check_matrix(model, &model->matrices[i]);
		used += matrix->resident;
		pinned += matrix->pins ? matrix->resident : 0;
		evictable += matrix->resident && !matrix->pins;
	}
	assert_int_equal(model->res.used, used);
	assert_int_equal(model->res.pinned, pinned);
	assert_true(pinned <= model->res.nr_slots * 3 / 4);
	assert_int_equal(heap_size(model->res.due), evictable);

	for (unsigned int client = 0; client < MODEL_CLIENTS; client++)
		check_client(model, &model->clients[client]);
	check_client(model, &model->res.orphans);
}
