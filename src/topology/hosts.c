#include "topology/hosts.h"

#include "topology/build.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LABEL_MAX 63
/* What is kept of a name that needs a suffix. */
#define STEM_MAX 46

struct word {
	const char *text;
	size_t length;
};

/* Adapters that make one host. */
struct group {
	const struct topology_node **adapters;
	u32 count;
	u32 index;   /* of the one that comes first in the topology */
	u32 part;    /* from 1; above that if the word has more adapters than a host can */
	bool is_own; /* the name is the word, unchanged */
};

static struct word word_at(const char *text)
{
	text += strspn(text, " \t");
	return (struct word){ text, strcspn(text, " \t") };
}

static struct word first_word(const struct topology_node *node)
{
	return word_at(node->description);
}

static int compare_words(struct word a, struct word b)
{
	return strncasecmp(a.text, b.text, min(a.length, b.length)) ?: (int)(a.length - b.length);
}

/* By host, and then so that "mlx5_2" comes before "mlx5_10". */
static int compare_adapters(const void *a_at, const void *b_at)
{
	const struct topology_node *a = *(void *const *)a_at, *b = *(void *const *)b_at;
	struct word x = first_word(a), y = first_word(b);
	int order = compare_words(x, y) ?: strverscmp(x.text + x.length, y.text + y.length);

	return order ?: (int)(a->index - b->index);
}

bool describes_aggregation_node(const char *description)
{
	return strstr(description, "Aggregation Node");
}

/* The first host is the default one, so real machines come first. */
static int compare_groups(const void *a_at, const void *b_at)
{
	const struct group *a = a_at, *b = b_at;
	int order = describes_aggregation_node(a->adapters[0]->description) -
		    describes_aggregation_node(b->adapters[0]->description);

	return order ?: (int)(a->index - b->index);
}

static u32 group_adapters(const struct topology_node **sorted, u32 count, struct group *groups)
{
	struct group *group = NULL;
	u32 num_groups = 0;

	for (u32 i = 0; i < count; i++) {
		struct word word = first_word(sorted[i]);
		bool same = group && word.length && !compare_words(word, first_word(sorted[i - 1]));

		if (!same || group->count == HOST_MAX_ADAPTERS) {
			u32 part = same ? group->part + 1 : 1;

			group = &groups[num_groups++];
			*group = (struct group){ &sorted[i], .index = UINT32_MAX, .part = part };
		}
		group->count++;
		group->index = min(group->index, sorted[i]->index);
	}
	return num_groups;
}

/* Keeps letters and digits, and the dots and hyphens between them. Anything else is a hyphen. */
static void clean_word(char *name, struct word word)
{
	size_t used = 0;

	for (size_t i = 0; i < word.length && used < LABEL_MAX; i++) {
		char c = word.text[i];

		if ((isascii(c) && isalnum((u8)c)) || (c == '-' && used && name[used - 1] != '.'))
			name[used++] = c;
		else if (used && isalnum((u8)name[used - 1]))
			name[used++] = c == '.' ? '.' : '-';
	}
	while (used && !isalnum((u8)name[used - 1]))
		used--;
	name[used] = '\0';
}

/* Whether a resolver would take it for this machine, or for an address. */
static bool is_reserved(const char *name)
{
	return !strcasecmp(name, "localhost") || !strncasecmp(name, "localhost.", 10) ||
	       !strncasecmp(name, "0x", 2) || !name[strspn(name, "0123456789.")];
}

static void propose_name(char *name, struct group *group)
{
	struct word word = first_word(group->adapters[0]);
	char clean[HOST_NAME_BYTES], text[2 * HOST_NAME_BYTES];

	clean_word(clean, word);
	if (!*clean)
		snprintf(text, sizeof(text), "host-%016" PRIx64, group->adapters[0]->guid);
	else if (group->part > 1)
		snprintf(text, sizeof(text), "%s%.*s-%u", is_reserved(clean) ? "host-" : "",
			 STEM_MAX, clean, group->part);
	else
		snprintf(text, sizeof(text), "%s%s", is_reserved(clean) ? "host-" : "", clean);
	clean_word(name, (struct word){ text, strlen(text) });
	group->is_own = !compare_words(word, (struct word){ name, strlen(name) });
}

static int compare_names(const void *a, const void *b)
{
	return strcasecmp(a, b);
}

/* Enters @name in the tree @taken. If another host has it, a number is appended first. */
static int claim_name(void **taken, char *name, u32 *number)
{
	char stem[STEM_MAX + 1];
	char **entry;

	clean_word(stem, (struct word){ name, strnlen(name, STEM_MAX) });
	while ((entry = tsearch(name, taken, compare_names)) && *entry != name)
		snprintf(name, HOST_NAME_BYTES, "%s-%u", stem, ++*number);
	return entry ? 0 : -ENOMEM;
}

static int name_hosts(struct host_plan *plan, struct group *groups)
{
	void *taken = NULL;
	u32 number = 1;
	int err = 0;

	for (u32 i = 0; i < plan->num_hosts; i++)
		propose_name(plan->hosts[i].name, &groups[i]);
	/* A name that we made up never displaces one that the cluster has. */
	for (int own = 1; own >= 0; own--)
		for (u32 i = 0; i < plan->num_hosts && !err; i++)
			if (groups[i].is_own == own)
				err = claim_name(&taken, plan->hosts[i].name, &number);
	tree_free(taken);
	return err;
}

static int fill_plan(struct host_plan *plan, const struct topology *t,
		     const struct topology_node **sorted, struct group *groups)
{
	u32 count = 0;

	for (u32 i = 0; i < t->num_nodes; i++)
		if (t->nodes[i]->type == NODE_CA)
			sorted[count++] = t->nodes[i];
	qsort(sorted, count, sizeof(void *), compare_adapters);
	plan->num_hosts = group_adapters(sorted, count, groups);
	qsort(groups, plan->num_hosts, sizeof(*groups), compare_groups);

	for (u32 i = 0; i < plan->num_hosts; i++) {
		plan->hosts[i].first_adapter = plan->num_adapters;
		plan->hosts[i].num_adapters = groups[i].count;
		for (u32 n = 0; n < groups[i].count; n++)
			plan->adapters[plan->num_adapters++] = groups[i].adapters[n];
	}
	return name_hosts(plan, groups);
}

int host_plan_make(struct host_plan *plan, const struct topology *t)
{
	const struct topology_node **sorted = calloc(t->num_nodes, sizeof(void *));
	struct group *groups = calloc(t->num_nodes, sizeof(*groups));
	int err = -ENOMEM;

	*plan = (struct host_plan){
		.hosts = calloc(t->num_nodes, sizeof(struct host)),
		.adapters = calloc(t->num_nodes, sizeof(void *)),
	};
	if (sorted && groups && plan->hosts && plan->adapters)
		err = fill_plan(plan, t, sorted, groups);
	free(sorted);
	free(groups);
	return err;
}

void host_plan_free(struct host_plan *plan)
{
	free(plan->hosts);
	free(plan->adapters);
}

static bool has_adapter_named(const struct host *host, const char *name)
{
	for (u32 i = 0; i < host->num_adapters; i++)
		if (!strcmp(host_adapter(host, i)->name, name))
			return true;
	return false;
}

/*
 * The names that a ConnectX gets from its driver, or from rdma-core's udev rules. Programs choose
 * their code by one such as "mlx4_0" or "hfi1_0", so those cannot be kept.
 */
static bool is_connectx_name(const char *name)
{
	static const char *const patterns[] = { "mlx5_?*", "ib[Ppos][0-9]*", "roce[Ppos][0-9]*" };

	for (const char *c = name; *c; c++)
		if (!isascii(*c) || (!isalnum((u8)*c) && *c != '_'))
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (!fnmatch(patterns[i], name, 0))
			return true;
	return false;
}

/* rdma-ndd describes an adapter as "HOST DEVICE". */
static void keep_described_name(const struct host *host, struct node *adapter)
{
	struct word first = word_at(adapter->description);
	struct word second = word_at(first.text + first.length);
	char name[ADAPTER_NAME_BYTES] = "";

	if (second.length < sizeof(name))
		memcpy(name, second.text, second.length);
	if (is_connectx_name(name) && !has_adapter_named(host, name))
		memcpy(adapter->name, name, sizeof(name));
}

static void give_free_name(const struct host *host, struct node *adapter)
{
	char name[ADAPTER_NAME_BYTES];
	unsigned int number = 0;

	do
		snprintf(name, sizeof(name), "mlx5_%u", number++);
	while (has_adapter_named(host, name));
	stpcpy(adapter->name, name);
}

void host_name_adapters(const struct host *host)
{
	for (u32 i = 0; i < host->num_adapters; i++)
		keep_described_name(host, host_adapter(host, i));
	for (u32 i = 0; i < host->num_adapters; i++) {
		struct node *adapter = host_adapter(host, i);

		adapter->device_index = i;
		if (!*adapter->name)
			give_free_name(host, adapter);
	}
}
