/* SPDX-License-Identifier: MIT */
/*
 * Who gets the engine next: fair queueing on engine time, in three tiers.
 * Priorities share it by weight, the contexts within a priority equally, and
 * so do the queues within a context.
 */
#ifndef NPUSIM_ARBITER_H
#define NPUSIM_ARBITER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <npu/rings.h>

/**
 * struct npusim_share - A node of the tree: the root, a priority, a context in one, or a queue.
 * @parent: The node whose time it shares.
 * @sibling: Its place in @parent's @ready.
 * @ready: The children that have work.
 * @is_ready: Whether it has work.
 * @cost: What a nanosecond adds to @used: the inverse of its weight.
 * @used: Its virtual time. The ready child with the least goes next.
 * @front: How far its children have come, for those that return from idleness.
 */
struct npusim_share {
	struct npusim_share *parent;
	LIST_ENTRY(npusim_share) sibling;
	LIST_HEAD(, npusim_share) ready;
	bool is_ready;
	uint32_t cost;
	uint64_t used;
	uint64_t front;
};

/**
 * struct npusim_arbiter - The top of the tree.
 * @root: The whole engine.
 * @priorities: Its children.
 * @current: The queue whose turn it is, or NULL if that is open.
 * @turn_ns: Engine time that it has had in this turn.
 */
struct npusim_arbiter {
	struct npusim_share root;
	struct npusim_share priorities[NPU_HW_NUM_PRIORITIES];
	struct npusim_share *current;
	uint64_t turn_ns;
};

void npusim_arbiter_init(struct npusim_arbiter *arbiter);
void npusim_share_init(struct npusim_share *share, struct npusim_share *parent);

void npusim_arbiter_set_ready(struct npusim_arbiter *arbiter, struct npusim_share *queue,
			      bool ready);
/* The queue that runs the next slice, or NULL. */
struct npusim_share *npusim_arbiter_pick(struct npusim_arbiter *arbiter);
void npusim_arbiter_charge(struct npusim_arbiter *arbiter, struct npusim_share *queue, uint64_t ns);

#endif /* NPUSIM_ARBITER_H */
