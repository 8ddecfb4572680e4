// SPDX-License-Identifier: MIT
#include "arbiter.h"
#include "util.h"

/* A switch reloads the activation memory, so busy queues keep the engine this long. */
#define TURN_NS (1 * NS_PER_MS)

/*
 * How far an idle node may fall behind and still catch up. A client that waits
 * for each job keeps its share this way, and one that slept cannot hoard time.
 */
#define CREDIT_NS (5 * NS_PER_MS)

void npusim_share_init(struct npusim_share *share, struct npusim_share *parent)
{
	*share = (struct npusim_share){ .parent = parent, .cost = 1 };
}

void npusim_arbiter_init(struct npusim_arbiter *arbiter)
{
	static const uint32_t costs[] = {
		[NPU_HW_PRIORITY_LOW] = 16,
		[NPU_HW_PRIORITY_NORMAL] = 4,
		[NPU_HW_PRIORITY_HIGH] = 1,
	};

	*arbiter = (struct npusim_arbiter){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(costs); i++) {
		npusim_share_init(&arbiter->priorities[i], &arbiter->root);
		arbiter->priorities[i].cost = costs[i];
	}
}

static void join(struct npusim_share *share)
{
	for (; share->parent && !share->is_ready; share = share->parent) {
		uint64_t front = share->parent->front;

		share->used = MAX(share->used, front - MIN(front, CREDIT_NS));
		share->is_ready = true;
		LIST_INSERT_HEAD(&share->parent->ready, share, sibling);
	}
}

static void leave(struct npusim_share *share)
{
	for (; share->parent && LIST_EMPTY(&share->ready); share = share->parent) {
		share->is_ready = false;
		LIST_REMOVE(share, sibling);
	}
}

void npusim_arbiter_set_ready(struct npusim_arbiter *arbiter, struct npusim_share *queue,
			      bool ready)
{
	if (queue->is_ready == ready)
		return;
	if (ready)
		join(queue);
	else
		leave(queue);
	/* A newcomer that is owed time does not wait for the turn to end. */
	arbiter->current = NULL;
}

struct npusim_share *npusim_arbiter_pick(struct npusim_arbiter *arbiter)
{
	struct npusim_share *share = &arbiter->root;

	if (arbiter->current && arbiter->turn_ns < TURN_NS)
		return arbiter->current;
	if (LIST_EMPTY(&share->ready))
		return NULL;

	while (!LIST_EMPTY(&share->ready)) {
		struct npusim_share *best = LIST_FIRST(&share->ready);

		for (struct npusim_share *next = best; next; next = LIST_NEXT(next, sibling))
			if (next->used < best->used)
				best = next;
		share->front = MAX(share->front, best->used);
		share = best;
	}
	arbiter->current = share;
	arbiter->turn_ns = 0;
	return share;
}

void npusim_arbiter_charge(struct npusim_arbiter *arbiter, struct npusim_share *queue, uint64_t ns)
{
	arbiter->turn_ns += ns;
	for (struct npusim_share *share = queue; share->parent; share = share->parent)
		share->used += ns * share->cost;
}
