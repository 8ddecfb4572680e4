/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Which weight tiles deserve the SRAM.
 *
 * The policy takes no locks, reads no clock and allocates nothing, so that
 * libnpu's simulator can compile it too. Callers embed its structures in their
 * own, may read their fields, and serialize all calls on one SRAM.
 */
#ifndef NPU_RESIDENCY_H
#define NPU_RESIDENCY_H

#include <linux/types.h>

struct npu_residency;
struct npu_residency_matrix;

/**
 * struct npu_residency_node - A member of a pairing heap.
 * @child: Its first child.
 * @next: Its next sibling.
 * @link: The pointer that leads to it, or NULL if it is in no heap.
 */
struct npu_residency_node {
	struct npu_residency_node *child;
	struct npu_residency_node *next;
	struct npu_residency_node **link;
};

/**
 * struct npu_residency_client - Someone with a claim to a fair share. Starts out zeroed.
 * @resident: Slots charged to it.
 * @pinned: Tiles that it has pinned, whoever is charged for them.
 * @last_use: The clock when it last used any matrix.
 * @busy_since: The clock when it last came back from a long absence.
 * @coldest: Heap of its unpinned matrices that have slots, by score.
 * @node: In &npu_residency.largest, while @coldest is not empty.
 */
struct npu_residency_client {
	u32 resident;
	u32 pinned;
	u64 last_use;
	u64 busy_since;
	struct npu_residency_node *coldest;
	struct npu_residency_node node;
};

/**
 * struct npu_residency_pin - One client's pin on one matrix.
 * @client: Whose it is.
 * @next: Another pin on that matrix.
 */
struct npu_residency_pin {
	struct npu_residency_client *client;
	struct npu_residency_pin *next;
};

/**
 * struct npu_residency_matrix - Sealed weights, however many clients share them.
 * @nr_tiles: Its size.
 * @resident: How many tiles have a slot. They are always the first ones.
 * @loaded: How many of those are known to have reached their slot.
 * @last_slot: The slot of the last resident tile.
 * @pins: Its pins, or NULL. A pinned matrix is wholly resident.
 * @owner: Who is charged for its slots, or NULL if it has none.
 * @foreign_uses: Uses by other clients since @owner's last.
 * @score: Its decayed count of uses, as of @last_use.
 * @last_use: The clock when it was last used.
 * @gap: The longest recent time between two uses.
 * @cold_node: In @owner's &npu_residency_client.coldest.
 * @due_node: In &npu_residency.due.
 */
struct npu_residency_matrix {
	u32 nr_tiles;
	u32 resident;
	u32 loaded;
	u32 last_slot;
	struct npu_residency_pin *pins;
	struct npu_residency_client *owner;
	u32 foreign_uses;
	u32 score;
	u64 last_use;
	u64 gap;
	struct npu_residency_node cold_node;
	struct npu_residency_node due_node;
};

/**
 * struct npu_residency_slot - What a slot of the SRAM is for.
 * @matrix: The matrix, or NULL if the slot is free.
 * @tile: The tile's index in @matrix.
 * @prev: The slot of the tile before, or the next free slot.
 */
struct npu_residency_slot {
	struct npu_residency_matrix *matrix;
	u32 tile;
	u32 prev;
};

/**
 * struct npu_residency_ops - How decisions reach the device, which must see them in order.
 * @fill: Give a slot to a tile, in place of what it held. With now, fetch the
 *	tile at once; otherwise the slot captures it when it is next streamed.
 * @drop: Empty a slot.
 *
 * One call into the policy may make a callback for every slot. Callbacks may
 * sleep if the caller can, but must not call the policy.
 */
struct npu_residency_ops {
	void (*fill)(struct npu_residency *res, u32 slot, struct npu_residency_matrix *matrix,
		     u32 tile, bool now);
	void (*drop)(struct npu_residency *res, u32 slot);
};

/**
 * struct npu_residency - The policy's view of one SRAM.
 * @ops: The callbacks.
 * @slots: The map of the SRAM, indexed by slot.
 * @nr_slots: Entries in @slots.
 * @used: Slots that are not free.
 * @pinned: Slots that are pinned, by anyone.
 * @pin_quota: The most tiles that one client may pin.
 * @pin_limit: The most that @pinned may be.
 * @free_slot: The first free slot, if there is one.
 * @clock: Tiles that have missed so far.
 * @due: Heap of all unpinned matrices that have slots, by when they are overdue.
 * @largest: Heap of the clients that have slots to lose, by how many they hold.
 * @orphans: Is charged for shared matrices whose owner has gone.
 */
struct npu_residency {
	const struct npu_residency_ops *ops;
	struct npu_residency_slot *slots;
	u32 nr_slots;
	u32 used;
	u32 pinned;
	u32 pin_quota;
	u32 pin_limit;
	u32 free_slot;
	u64 clock;
	struct npu_residency_node *due;
	struct npu_residency_node *largest;
	struct npu_residency_client orphans;
};

void npu_residency_init(struct npu_residency *res, const struct npu_residency_ops *ops,
			struct npu_residency_slot *slots, u32 nr_slots);
void npu_residency_restore(struct npu_residency *res);
void npu_residency_remove_client(struct npu_residency *res, struct npu_residency_client *client);

void npu_residency_add(struct npu_residency *res, struct npu_residency_matrix *matrix,
		       struct npu_residency_client *client, u32 nr_tiles);
void npu_residency_remove(struct npu_residency *res, struct npu_residency_matrix *matrix);
void npu_residency_use(struct npu_residency *res, struct npu_residency_matrix *matrix,
		       struct npu_residency_client *client, u32 uses, u32 missed);
void npu_residency_prefetch(struct npu_residency *res, struct npu_residency_matrix *matrix,
			    struct npu_residency_client *client);

int npu_residency_pin(struct npu_residency *res, struct npu_residency_matrix *matrix,
		      struct npu_residency_client *client, struct npu_residency_pin *pin);
struct npu_residency_pin *npu_residency_unpin(struct npu_residency *res,
					      struct npu_residency_matrix *matrix,
					      struct npu_residency_client *client);

#endif /* NPU_RESIDENCY_H */
