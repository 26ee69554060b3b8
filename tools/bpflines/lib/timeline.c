#include "timeline.h"
#include "vector.h"

#include <sys/param.h>

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t end_of(const struct bpflines_symbol *symbol)
{
	return symbol->address + MIN(symbol->size, UINT64_MAX - symbol->address);
}

static int lies_below(const void *cut, const void *address)
{
	return -(*(const uint64_t *)cut < *(const uint64_t *)address);
}

/* How many cuts lie below an address. */
static inline size_t cuts_below(const struct timeline *timeline, uint64_t address)
{
	return vector_rank(&address, timeline->cuts, timeline->nr_cuts, sizeof(address),
			   lies_below);
}

static void find_cuts(struct timeline *timeline, size_t nr_symbols)
{
	uint64_t *cuts = timeline->cuts;

	for (size_t i = 0; i < nr_symbols; i++) {
		cuts[2 * i] = timeline->symbols[i].public.address;
		cuts[2 * i + 1] = end_of(&timeline->symbols[i].public);
	}
	qsort(cuts, 2 * nr_symbols, sizeof(*cuts), compare_addresses);
	for (size_t i = 0; i < 2 * nr_symbols; i++)
		if (!i || cuts[i] != cuts[i - 1])
			cuts[timeline->nr_cuts++] = cuts[i];
	timeline->start = cuts[0];
	timeline->span = cuts[timeline->nr_cuts - 1] - cuts[0];
}

/* There are two to four steps for each cut, so that few have more than one. */
static int make_steps(struct timeline *timeline)
{
	size_t nr_steps, cut = 0;

	while (timeline->span >> timeline->step_shift >= 4 * timeline->nr_cuts)
		timeline->step_shift++;
	nr_steps = (timeline->span >> timeline->step_shift) + 1;
	timeline->steps = calloc(nr_steps + 1, sizeof(*timeline->steps));
	if (!timeline->steps)
		return -ENOMEM;
	for (size_t i = 0; i < nr_steps; i++) {
		uint64_t address = timeline->start + ((uint64_t)i << timeline->step_shift);

		while (cut + 1 < timeline->nr_cuts && timeline->cuts[cut + 1] <= address)
			cut++;
		timeline->steps[i] = cut;
	}
	timeline->steps[nr_steps] = timeline->nr_cuts - 1;
	return 0;
}

/* The address must be in the span. */
static inline size_t find_leaf(const struct timeline *timeline, uint64_t address)
{
	const uint32_t *step =
		&timeline->steps[(address - timeline->start) >> timeline->step_shift];
	uint64_t above = address + 1;

	return step[0] + vector_rank(&above, timeline->cuts + step[0] + 1, step[1] - step[0],
				     sizeof(above), lies_below);
}

/* Before there is room for members this counts them; afterwards it fills a node from its end. */
static void enter(struct timeline *timeline, size_t node, uint32_t index)
{
	if (timeline->members)
		timeline->members[--timeline->starts[node]] = index;
	else
		timeline->starts[node]++;
}

static void enter_all(struct timeline *timeline, size_t nr_symbols)
{
	for (size_t i = nr_symbols; i--;) {
		const struct bpflines_symbol *symbol = &timeline->symbols[i].public;
		size_t low = timeline->nr_cuts + cuts_below(timeline, symbol->address);
		size_t high = timeline->nr_cuts + cuts_below(timeline, end_of(symbol));

		for (; low < high; low /= 2, high /= 2) {
			if (low % 2)
				enter(timeline, low++, i);
			if (high % 2)
				enter(timeline, --high, i);
		}
	}
}

int bl_timeline_build(struct timeline *timeline, const struct symbols *symbols)
{
	size_t nr_nodes;

	*timeline = (struct timeline){ .symbols = symbols->list };
	if (!symbols->count)
		return 0;
	timeline->cuts = calloc(2 * symbols->count, sizeof(*timeline->cuts));
	if (!timeline->cuts)
		return -ENOMEM;
	find_cuts(timeline, symbols->count);
	if (make_steps(timeline))
		return -ENOMEM;

	nr_nodes = 2 * timeline->nr_cuts;
	timeline->starts = calloc(nr_nodes + 1, sizeof(*timeline->starts));
	if (!timeline->starts)
		return -ENOMEM;
	enter_all(timeline, symbols->count);
	for (size_t node = 1; node <= nr_nodes; node++)
		timeline->starts[node] += timeline->starts[node - 1];

	timeline->members = calloc(timeline->starts[nr_nodes] + 1, sizeof(*timeline->members));
	timeline->tenancies = calloc(timeline->nr_cuts, sizeof(*timeline->tenancies));
	if (!timeline->members || !timeline->tenancies)
		return -ENOMEM;
	enter_all(timeline, symbols->count);
	return 0;
}

void bl_timeline_free(struct timeline *timeline)
{
	free(timeline->cuts);
	free(timeline->steps);
	free(timeline->starts);
	free(timeline->members);
	free(timeline->tenancies);
}

/* Narrows a tenancy by the loads of one node that come just before and just after the time. */
static void search_node(const struct timeline *timeline, size_t node, uint64_t time,
			struct tenancy *tenancy)
{
	size_t low = timeline->starts[node], high = timeline->starts[node + 1];

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct symbol *symbol = &timeline->symbols[timeline->members[middle]];

		if (symbol->public.loaded > time) {
			tenancy->until = MIN(tenancy->until, symbol->public.loaded);
			high = middle;
			continue;
		}
		if (!tenancy->symbol || symbol > tenancy->symbol) {
			tenancy->symbol = symbol;
			tenancy->from = symbol->public.loaded;
		}
		low = middle + 1;
	}
}

const struct bpflines_symbol *bl_timeline_find(struct timeline *timeline, uint64_t address,
					       uint64_t time, struct interval *valid)
{
	size_t leaf = find_leaf(timeline, address);
	struct tenancy *tenancy = &timeline->tenancies[leaf];
	uint64_t unloaded;

	if (time < tenancy->from || time >= tenancy->until) {
		*tenancy = (struct tenancy){ .until = FOREVER };
		for (size_t node = timeline->nr_cuts + leaf; node; node /= 2)
			search_node(timeline, node, time, tenancy);
	}
	unloaded = tenancy->symbol ? tenancy->symbol->public.unloaded : 0;
	if (time >= unloaded) {
		*valid = (struct interval){ MAX(tenancy->from, unloaded), tenancy->until };
		return NULL;
	}
	*valid = (struct interval){ tenancy->from, MIN(tenancy->until, unloaded) };
	return &tenancy->symbol->public;
}
