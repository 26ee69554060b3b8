/* What the daemon's replies ask of the pins. */
#include "preload/pin/pin.h"

#include "preload/pin/books.h"
#include "preload/pin/hold.h"
#include "preload/pin/region.h"
#include "shm/process.h"

static struct mkey *find_own(u32 node, u32 key)
{
	struct mkey *region = mkey_find(node, key);

	return region && region->space == self.number ? region : NULL;
}

struct mkey *region_of(u32 id)
{
	const struct ref *ref = &books->refs[id];
	struct mkey *region = ref->key ? find_own(ref->node, ref->key) : NULL;

	return region && load_relaxed(&region->pins.id) == id ? region : NULL;
}

static bool has_region(u32 id, u32 node, u32 key)
{
	return id <= books->refs_used && books->refs[id].node == node && books->refs[id].key == key;
}

static void release_dead(bool all)
{
	for (u32 id = 1; id <= books->refs_used; id++)
		if (books->refs[id].key && (all || !region_of(id)))
			region_unpin(id);
	leftovers_unpin(true);
}

/* ibv_rereg_mr has given the same pages a new key. */
static void change_key(struct mkey *region, u32 old_key)
{
	struct pins *pins = &region->pins;

	if (has_region(pins->id, region->node, old_key))
		books->refs[pins->id].key = region->key;
	else
		pins->count = pins->id = 0;
	__atomic_fetch_and(&pins->count, ~PINS_FROZEN, __ATOMIC_RELEASE);
}

static void pin(const struct effect *effect)
{
	struct mkey *region = find_own(effect->length, effect->value);
	enum unpinned why = region ? books_open() : UNPINNED_NOTHING;

	if (!region)
		return;
	if (why || !books_lock()) {
		region->pins.unpinned = why ?: UNPINNED_LIMIT;
		return;
	}
	if (region->pins.id)
		change_key(region, effect->address);
	else
		region_pin(region);
	books_unlock();
}

static void unpin(const struct effect *effect)
{
	if (!books || !books_lock())
		return;
	leftovers_unpin(false);
	if (has_region(effect->handle, effect->length, effect->value))
		region_unpin(effect->handle);
	books_unlock();
}

void pins_apply(const struct effect *effect)
{
	mover_begin();
	if (effect->kind == EFFECT_PIN)
		pin(effect);
	else
		unpin(effect);
	mover_end();
}

void pins_release_dead(bool all)
{
	if (!load_acquire(&pins_have_been_made) || !load_relaxed(&books->num_extents))
		return;
	mover_begin();
	if (books_lock()) {
		release_dead(all);
		books_unlock();
	}
	mover_end();
}
