// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include <linux/container_of.h>
#include <linux/errno.h>
#include <linux/log2.h>
#include <linux/minmax.h>

#include "npu_residency.h"

/**
 * DOC: Residency policy
 *
 * A tile that misses costs the same whether or not a slot captures it, so the
 * only question is whether it will be used more than the tile that it would
 * replace. By default it will not: that is what makes a cyclic scan keep a
 * fixed part of itself resident, where LRU would hit nothing. A matrix that
 * has missed takes, in this order:
 *
 * 1. free slots;
 * 2. slots of a matrix that is overdue, judged by that matrix's own rhythm;
 * 3. slots of the client that holds most, until the two hold the same;
 * 4. slots of its own client's matrices that are used clearly less often.
 *
 * All but the first need a second use, so weights read once displace nothing.
 *
 * Time is counted in tiles that missed. The device reports hits late, but
 * always ahead of the next miss, so on this clock they are never late. And
 * nothing ages while the SRAM holds all that is used.
 */

/* Scores count uses in fixed point. The cap bounds how long old uses count. */
#define SCORE_ONE  256U
#define SCORE_MAX  (255 * SCORE_ONE)
#define SCORE_BITS 16
/* Scores halve whenever this many SRAMs have missed, rounded down to a power of two. */
#define HALF_LIFE_SRAMS 64
/* A matrix must lead by 1 / this to replace another, so that near-equals do not take turns. */
#define LEAD_DIVISOR 8

/* A matrix is overdue after this many of its longest recent gaps. */
#define OVERDUE_GAPS 3
/* Each use forgets 1 / 2^this of that gap. */
#define GAP_DECAY_SHIFT 3
/* A client that is away for longer has stopped, and its gaps count as no more than this. */
#define ABSENCE_SRAMS 32
/* How much longer another client has to wait for an overdue matrix's slots. */
#define GRACE_SRAMS 2

/* A shared matrix changes owner after this many uses by others alone. */
#define HANDOVER_USES 16

/* Why a matrix wants slots, from the weakest claim to the strongest. */
enum claim {
	CLAIM_FREE,
	CLAIM_REUSE,
	CLAIM_PREFETCH,
	CLAIM_PIN,
};

/*
 * Pairing heaps: intrusive, unlike min_heap, and small enough to carry into
 * userspace, unlike rbtree. Every operation is amortized O(log n).
 */
typedef bool (*before_fn)(const struct npu_residency *res, struct npu_residency_node *a,
			  struct npu_residency_node *b);

static void heap_link(struct npu_residency_node **link, struct npu_residency_node *node)
{
	*link = node;
	if (node)
		node->link = link;
}

static struct npu_residency_node *heap_meld(const struct npu_residency *res, before_fn before,
					    struct npu_residency_node *a,
					    struct npu_residency_node *b)
{
	if (!a || !b)
		return a ?: b;
	if (before(res, b, a))
		swap(a, b);
	heap_link(&b->next, a->child);
	heap_link(&a->child, b);
	return a;
}

static void heap_add(const struct npu_residency *res, before_fn before,
		     struct npu_residency_node **root, struct npu_residency_node *node)
{
	heap_link(root, heap_meld(res, before, *root, node));
	(*root)->next = NULL;
}

/* Never compares @node itself, so its key may have changed already. */
static void heap_del(const struct npu_residency *res, before_fn before,
		     struct npu_residency_node **root, struct npu_residency_node *node)
{
	struct npu_residency_node *rest = node->child, *pairs = NULL, *tree = NULL;

	if (!node->link)
		return;
	heap_link(node->link, node->next);
	*node = (struct npu_residency_node){};

	while (rest) {
		struct npu_residency_node *a = rest, *b = a->next;

		rest = b ? b->next : NULL;
		a = heap_meld(res, before, a, b);
		a->next = pairs;
		pairs = a;
	}
	for (; pairs; pairs = rest) {
		rest = pairs->next;
		tree = heap_meld(res, before, tree, pairs);
	}
	if (tree)
		heap_add(res, before, root, tree);
}

#define cold_matrix(n) container_of(n, struct npu_residency_matrix, cold_node)
#define due_matrix(n)  container_of(n, struct npu_residency_matrix, due_node)
#define node_client(n) container_of(n, struct npu_residency_client, node)

static u64 srams(const struct npu_residency *res, u32 count)
{
	return (u64)res->nr_slots * count;
}

/* All scores halve at the same moments, which keeps the heaps in order. */
static u32 current_score(const struct npu_residency *res, const struct npu_residency_matrix *matrix)
{
	unsigned int shift = ilog2(srams(res, HALF_LIFE_SRAMS) | 1);
	u64 halvings = (res->clock >> shift) - (matrix->last_use >> shift);

	return halvings < SCORE_BITS ? matrix->score >> halvings : 0;
}

static u64 due_time(const struct npu_residency_matrix *matrix)
{
	return matrix->last_use + OVERDUE_GAPS * matrix->gap;
}

static bool colder(const struct npu_residency *res, struct npu_residency_node *a,
		   struct npu_residency_node *b)
{
	u32 score_a = current_score(res, cold_matrix(a));
	u32 score_b = current_score(res, cold_matrix(b));

	if (score_a != score_b)
		return score_a < score_b;
	return cold_matrix(a)->last_use < cold_matrix(b)->last_use;
}

static bool due_sooner(const struct npu_residency *res, struct npu_residency_node *a,
		       struct npu_residency_node *b)
{
	return due_time(due_matrix(a)) < due_time(due_matrix(b));
}

static bool larger(const struct npu_residency *res, struct npu_residency_node *a,
		   struct npu_residency_node *b)
{
	return node_client(a)->resident > node_client(b)->resident;
}

static void rank_client(struct npu_residency *res, struct npu_residency_client *client)
{
	heap_del(res, larger, &res->largest, &client->node);
	if (client->coldest)
		heap_add(res, larger, &res->largest, &client->node);
}

/*
 * A matrix changes only between detach() and attach(). Meanwhile it is in no
 * heap, so it cannot be its own victim, and nobody is charged for it.
 */
static void detach(struct npu_residency *res, struct npu_residency_matrix *matrix)
{
	struct npu_residency_client *owner = matrix->owner;

	if (!owner)
		return;
	heap_del(res, colder, &owner->coldest, &matrix->cold_node);
	heap_del(res, due_sooner, &res->due, &matrix->due_node);
	owner->resident -= matrix->resident;
	rank_client(res, owner);
}

static void attach(struct npu_residency *res, struct npu_residency_matrix *matrix,
		   struct npu_residency_client *owner)
{
	matrix->owner = matrix->resident ? owner : NULL;
	if (!matrix->owner)
		return;
	if (!matrix->pins) {
		heap_add(res, colder, &owner->coldest, &matrix->cold_node);
		heap_add(res, due_sooner, &res->due, &matrix->due_node);
	}
	owner->resident += matrix->resident;
	rank_client(res, owner);
}

static void free_slot(struct npu_residency *res, u32 slot)
{
	res->slots[slot] = (struct npu_residency_slot){ .prev = res->free_slot };
	res->free_slot = slot;
}

/* Frees the slot of the last resident tile. The caller fills or drops it. */
static u32 shrink(struct npu_residency *res, struct npu_residency_matrix *matrix)
{
	u32 slot = matrix->last_slot;

	matrix->last_slot = res->slots[slot].prev;
	matrix->resident--;
	matrix->loaded = min(matrix->loaded, matrix->resident);
	free_slot(res, slot);
	res->used--;
	return slot;
}

static void take_free_slots(struct npu_residency *res, struct npu_residency_matrix *matrix)
{
	while (matrix->resident < matrix->nr_tiles && res->used < res->nr_slots) {
		u32 slot = res->free_slot;

		res->free_slot = res->slots[slot].prev;
		res->slots[slot] = (struct npu_residency_slot){
			.matrix = matrix,
			.tile = matrix->resident++,
			.prev = matrix->last_slot,
		};
		matrix->last_slot = slot;
		res->used++;
	}
}

/* Tells the device about the resident tiles from @first on. */
static void fill(struct npu_residency *res, struct npu_residency_matrix *matrix, u32 first,
		 bool now)
{
	u32 slot = matrix->last_slot;

	for (u32 tile = matrix->resident; tile > first; slot = res->slots[slot].prev)
		res->ops->fill(res, slot, matrix, --tile, now);
	if (now)
		matrix->loaded = matrix->resident;
}

static struct npu_residency_matrix *overdue_victim(struct npu_residency *res,
						   struct npu_residency_matrix *matrix,
						   struct npu_residency_client *client)
{
	struct npu_residency_matrix *victim;
	u64 grace;

	if (!res->due)
		return NULL;
	victim = due_matrix(res->due);
	grace = victim->owner == client ? 0 : srams(res, GRACE_SRAMS);

	/* Going by the use before this one, two matrices of one loop never displace each other. */
	return matrix->last_use > due_time(victim) + grace ? victim : NULL;
}

/* Returns who must give slots to @matrix, or NULL, and may lower @count, the slots wanted. */
static struct npu_residency_matrix *pick_victim(struct npu_residency *res,
						struct npu_residency_matrix *matrix,
						struct npu_residency_client *client,
						enum claim claim, u32 *count)
{
	struct npu_residency_matrix *victim = overdue_victim(res, matrix, client);
	u32 held = client->resident + matrix->resident;
	struct npu_residency_client *largest;
	u32 score;

	if (victim || !res->largest)
		return victim;

	largest = node_client(res->largest);
	if (largest->resident > held + 1) {
		/* In steps, so that several large clients all give some. */
		u32 excess = (largest->resident - held) / 2;

		*count = min(*count, excess / 8 + 1);
		return cold_matrix(largest->coldest);
	}

	if (!client->coldest)
		return claim == CLAIM_PIN ? cold_matrix(largest->coldest) : NULL;

	victim = cold_matrix(client->coldest);
	if (claim >= CLAIM_PREFETCH)
		return victim;

	/* The whole use of margin covers a victim whose turn in a loop is yet to come. */
	score = current_score(res, victim);
	return current_score(res, matrix) > score + score / LEAD_DIVISOR + SCORE_ONE ? victim :
										       NULL;
}

/* Gives a detached matrix all the slots that @claim entitles @client to. */
static void grow(struct npu_residency *res, struct npu_residency_matrix *matrix,
		 struct npu_residency_client *client, enum claim claim)
{
	take_free_slots(res, matrix);

	while (claim != CLAIM_FREE && matrix->resident < matrix->nr_tiles) {
		u32 count = matrix->nr_tiles - matrix->resident;
		struct npu_residency_matrix *victim = pick_victim(res, matrix, client, claim,
								  &count);

		if (!victim)
			break;
		detach(res, victim);
		while (count-- && victim->resident)
			shrink(res, victim);
		attach(res, victim, victim->owner);
		take_free_slots(res, matrix);
	}
}

/**
 * npu_residency_init() - Start with an empty SRAM.
 * @res: The policy.
 * @ops: Its callbacks.
 * @slots: Room for the map, which the caller frees in the end.
 * @nr_slots: The size of the SRAM. May be 0.
 */
void npu_residency_init(struct npu_residency *res, const struct npu_residency_ops *ops,
			struct npu_residency_slot *slots, u32 nr_slots)
{
	*res = (struct npu_residency){
		.ops = ops,
		.slots = slots,
		.nr_slots = nr_slots,
		.pin_quota = nr_slots / 2,
		.pin_limit = nr_slots / 2 + nr_slots / 4,
	};
	while (nr_slots--)
		free_slot(res, nr_slots);
}

/**
 * npu_residency_restore() - Refill an SRAM that a reset or a suspend has emptied.
 * @res: The policy.
 *
 * Pinned tiles are fetched at once, the others when they are next used.
 */
void npu_residency_restore(struct npu_residency *res)
{
	for (u32 slot = 0; slot < res->nr_slots; slot++) {
		struct npu_residency_matrix *matrix = res->slots[slot].matrix;

		if (matrix && matrix->last_slot == slot) {
			matrix->loaded = 0;
			fill(res, matrix, 0, matrix->pins);
		}
	}
}

/**
 * npu_residency_remove_client() - Forget a client.
 * @res: The policy.
 * @client: The client, which has no pins left.
 *
 * Matrices that outlive it keep their slots, and are charged to their next user.
 */
void npu_residency_remove_client(struct npu_residency *res, struct npu_residency_client *client)
{
	while (client->coldest) {
		struct npu_residency_matrix *matrix = cold_matrix(client->coldest);

		detach(res, matrix);
		attach(res, matrix, &res->orphans);
	}
}

/**
 * npu_residency_add() - Load newly sealed weights, as far as there are free slots.
 * @res: The policy.
 * @matrix: The weights. Needs no initialization.
 * @client: Who sealed them.
 * @nr_tiles: Their size.
 */
void npu_residency_add(struct npu_residency *res, struct npu_residency_matrix *matrix,
		       struct npu_residency_client *client, u32 nr_tiles)
{
	*matrix = (struct npu_residency_matrix){ .nr_tiles = nr_tiles, .last_use = res->clock };
	grow(res, matrix, client, CLAIM_FREE);
	fill(res, matrix, 0, true);
	attach(res, matrix, client);
}

/**
 * npu_residency_remove() - Drop a matrix's slots and forget it.
 * @res: The policy.
 * @matrix: The matrix, which has no pins left.
 *
 * Its pages must stay mapped until the device has acted on all callbacks so
 * far, even if this call makes none: an earlier fill may have replaced a tile.
 */
void npu_residency_remove(struct npu_residency *res, struct npu_residency_matrix *matrix)
{
	detach(res, matrix);
	while (matrix->resident)
		res->ops->drop(res, shrink(res, matrix));
	matrix->owner = NULL;
}

/* Who is charged for @matrix now that @user has used it. */
static struct npu_residency_client *next_owner(struct npu_residency *res,
					       struct npu_residency_matrix *matrix,
					       struct npu_residency_client *user)
{
	struct npu_residency_client *owner = matrix->owner;

	if (matrix->pins)
		return owner;
	if (owner && owner != user && owner != &res->orphans && matrix->score &&
	    ++matrix->foreign_uses < HANDOVER_USES)
		return owner;
	matrix->foreign_uses = 0;
	return user;
}

static void count_uses(struct npu_residency *res, struct npu_residency_matrix *matrix,
		       struct npu_residency_client *client, u32 uses)
{
	/* The wait for the first use says nothing about the rhythm of later ones. */
	u64 gap = matrix->score ? res->clock - matrix->last_use : 0;
	u32 score = current_score(res, matrix) + uses * SCORE_ONE;

	if (res->clock - client->last_use > srams(res, ABSENCE_SRAMS))
		client->busy_since = res->clock;
	client->last_use = res->clock;
	if (matrix->last_use < client->busy_since)
		gap = min(gap, srams(res, ABSENCE_SRAMS));

	while (uses-- && matrix->gap >> GAP_DECAY_SHIFT)
		matrix->gap -= matrix->gap >> GAP_DECAY_SHIFT;
	matrix->gap = max(matrix->gap, gap);
	matrix->score = min(score, SCORE_MAX);
	matrix->last_use = res->clock;
}

/**
 * npu_residency_use() - Act on a record of the device's weight-use log.
 * @res: The policy.
 * @matrix: The matrix that was used.
 * @client: Who used it.
 * @uses: The record's count of commands. Any value is safe.
 * @missed: Its count of tiles that came over the link. Any value is safe.
 */
void npu_residency_use(struct npu_residency *res, struct npu_residency_matrix *matrix,
		       struct npu_residency_client *client, u32 uses, u32 missed)
{
	struct npu_residency_client *owner = next_owner(res, matrix, client);
	u32 resident = matrix->resident;

	if (missed <= matrix->nr_tiles - resident)
		matrix->loaded = resident;

	detach(res, matrix);
	res->clock += min(missed, matrix->nr_tiles);
	if (missed) {
		/* Nobody can spend another client's share. */
		grow(res, matrix, owner,
		     matrix->score && owner == client ? CLAIM_REUSE : CLAIM_FREE);
		fill(res, matrix, resident, false);
	}
	count_uses(res, matrix, client, min(uses, SCORE_MAX / SCORE_ONE));
	attach(res, matrix, owner);
}

/* Loads a detached matrix on a client's word that it is about to be used. */
static void load(struct npu_residency *res, struct npu_residency_matrix *matrix,
		 struct npu_residency_client *client, enum claim claim)
{
	matrix->score = claim == CLAIM_PREFETCH ? SCORE_MAX : current_score(res, matrix);
	/* The tick orders prefetches, and the gap leaves time for the use to come. */
	matrix->last_use = ++res->clock;
	matrix->gap = max(matrix->gap, srams(res, 1) / 2);
	matrix->foreign_uses = 0;
	grow(res, matrix, client, claim);
	fill(res, matrix, matrix->loaded, true);
}

/**
 * npu_residency_prefetch() - Load as much of a matrix as a client's share allows.
 * @res: The policy.
 * @matrix: The matrix.
 * @client: The client, whose other unpinned matrices make way if need be.
 */
void npu_residency_prefetch(struct npu_residency *res, struct npu_residency_matrix *matrix,
			    struct npu_residency_client *client)
{
	if (matrix->pins)
		return;
	detach(res, matrix);
	load(res, matrix, client, CLAIM_PREFETCH);
	attach(res, matrix, client);
}

static struct npu_residency_pin **find_pin(struct npu_residency_matrix *matrix,
					   struct npu_residency_client *client)
{
	struct npu_residency_pin **link = &matrix->pins;

	while (*link && (*link)->client != client)
		link = &(*link)->next;
	return link;
}

/**
 * npu_residency_pin() - Load all of a matrix and keep it.
 * @res: The policy.
 * @matrix: The matrix.
 * @client: Whose quota it counts against.
 * @pin: Memory that, on success, is the policy's until npu_residency_unpin() returns it.
 *
 * Return: 0, -EALREADY if @client has pinned @matrix before, -EDQUOT past its
 * quota, or -ENOSPC if too little of the SRAM would be left unpinned.
 */
int npu_residency_pin(struct npu_residency *res, struct npu_residency_matrix *matrix,
		      struct npu_residency_client *client, struct npu_residency_pin *pin)
{
	struct npu_residency_pin **link = find_pin(matrix, client);
	struct npu_residency_client *owner = matrix->pins ? matrix->owner : client;

	if (*link)
		return -EALREADY;
	if (matrix->nr_tiles > res->pin_quota - client->pinned)
		return -EDQUOT;
	if (!matrix->pins && matrix->nr_tiles > res->pin_limit - res->pinned)
		return -ENOSPC;

	detach(res, matrix);
	if (!matrix->pins) {
		load(res, matrix, client, CLAIM_PIN);
		res->pinned += matrix->nr_tiles;
	}
	*pin = (struct npu_residency_pin){ .client = client };
	*link = pin;
	client->pinned += matrix->nr_tiles;
	attach(res, matrix, owner);
	return 0;
}

/**
 * npu_residency_unpin() - Undo a client's pin. The tiles stay until something displaces them.
 * @res: The policy.
 * @matrix: The matrix.
 * @client: The client.
 *
 * Return: The pin, for the caller to free, or NULL if there was none.
 */
struct npu_residency_pin *npu_residency_unpin(struct npu_residency *res,
					      struct npu_residency_matrix *matrix,
					      struct npu_residency_client *client)
{
	struct npu_residency_pin **link = find_pin(matrix, client);
	struct npu_residency_pin *pin = *link;

	if (!pin)
		return NULL;

	detach(res, matrix);
	*link = pin->next;
	client->pinned -= matrix->nr_tiles;
	if (!matrix->pins)
		res->pinned -= matrix->nr_tiles;
	attach(res, matrix, matrix->pins ? matrix->pins->client : client);
	return pin;
}
