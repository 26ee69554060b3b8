#include "net/ib/forwarding.h"

#include "base/heap.h"

#define MFT_BYTES (MFT_ENTRIES * sizeof(struct port_mask))

static bool mft_covers(u16 mlid)
{
	return mlid >= IB_LID_MULTICAST_MIN && mlid - IB_LID_MULTICAST_MIN < MFT_ENTRIES;
}

struct port_mask mft_get(const struct node *node, u16 mlid)
{
	arena_ref table = load_acquire(&node->mft);

	if (!table || !mft_covers(mlid))
		return (struct port_mask){};
	return ((const struct port_mask *)arena_at(table, MFT_BYTES))[mlid - IB_LID_MULTICAST_MIN];
}

static void *writable(arena_ref *table, size_t size)
{
	if (!*table)
		store_release(table, heap_alloc(size));
	return *table ? arena_at(*table, size) : NULL;
}

int sls_set_discarded(struct port *out, unsigned int in, u16 sls)
{
	u16 *table;

	if (!sls && !out->discarded_sls)
		return 0;
	table = writable(&out->discarded_sls, (port_node(out)->num_ports + 1) * sizeof(*table));
	if (!table)
		return -ENOMEM;
	table[in] = sls;
	return 0;
}

int lft_set(struct node *node, u16 first_lid, const u8 *ports, unsigned int count)
{
	u8 *table;

	if (!range_contains(0, LFT_ENTRIES, first_lid, count))
		return -EINVAL;
	table = writable(&node->lft, LFT_ENTRIES);
	if (!table)
		return -ENOMEM;
	for (unsigned int i = 0; i < count; i++)
		table[first_lid + i] = ~ports[i];
	return 0;
}

int mft_set(struct node *node, u16 mlid, const struct port_mask *mask)
{
	struct port_mask *table;

	if (!mft_covers(mlid))
		return -EINVAL;
	table = writable(&node->mft, MFT_BYTES);
	if (!table)
		return -ENOMEM;
	table[mlid - IB_LID_MULTICAST_MIN] = *mask;
	return 0;
}
