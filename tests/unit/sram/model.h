/* SPDX-License-Identifier: MIT */
/* The residency policy, driving a model of the device's SRAM and weight-use log. */
#ifndef SRAM_MODEL_H
#define SRAM_MODEL_H

#include "npu_residency.h"

#define MODEL_MATRICES 4096
#define MODEL_CLIENTS  8

/* @present tiles are in their slots, and @awaited ones are there once they have been streamed. */
struct model_matrix {
	struct npu_residency_matrix policy;
	bool live;
	u32 present;
	u32 awaited;
	u32 merged_uses[MODEL_CLIENTS];
	u64 runs;
	struct npu_residency_pin pins[MODEL_CLIENTS];
};

/* A lazy slot holds its tile once its matrix has run @ready_at times. */
struct model_slot {
	struct model_matrix *matrix;
	u32 tile;
	u64 ready_at;
};

struct model_record {
	unsigned int matrix;
	unsigned int client;
	u32 uses;
	u32 missed;
};

/* @hits, @streamed and @fetched count tiles. */
struct model {
	struct npu_residency res;
	struct npu_residency_client clients[MODEL_CLIENTS];
	struct model_matrix matrices[MODEL_MATRICES];
	unsigned int num_matrices;
	struct model_slot *slots;
	struct model_record merged[MODEL_MATRICES * MODEL_CLIENTS];
	unsigned int num_merged;
	struct model_record log[MODEL_MATRICES * (MODEL_CLIENTS + 1)];
	unsigned int num_logged;
	u64 hits;
	u64 streamed;
	u64 fetched;
	u64 callbacks;
};

/* Consecutive matrices, like the layers of a network. */
struct layers {
	unsigned int first;
	unsigned int count;
};

struct model *model_create(u32 slots);
void model_destroy(struct model *model);

void model_seal_at(struct model *model, unsigned int matrix, unsigned int client, u32 tiles);
struct layers model_seal(struct model *model, unsigned int client, unsigned int count, u32 tiles);
void model_free(struct model *model, unsigned int matrix);
void model_close(struct model *model, unsigned int client);
void model_lose_contents(struct model *model);

/* Runs @passes jobs that each use all of @layers. Returns the tiles that hit in the last. */
u64 model_run(struct model *model, unsigned int client, struct layers layers, unsigned int passes);

void model_prefetch(struct model *model, unsigned int client, struct layers layers);
int model_pin(struct model *model, unsigned int client, unsigned int matrix);
bool model_unpin(struct model *model, unsigned int client, unsigned int matrix);

u32 model_resident(const struct model *model, struct layers layers);

/* Fails the test unless the policy's books agree with each other and with the SRAM. */
void model_check(const struct model *model);

#endif /* SRAM_MODEL_H */
