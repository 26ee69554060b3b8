/*
 * Fat trees, whole or in part.
 *
 * With k = radix / 2, the switches of level L (0 at the leaves) that sit above the same hosts form
 * a group of k^L. Each group has one parent group, k times as wide, and a cable to every switch of
 * it. Low ports face down, and high ports up. The top level is one group with all ports down.
 */
#include "base/log.h"
#include "topology/build.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_RADIX 36

struct tree {
	unsigned int radix, levels;
	u64 hosts, adapters;
	u64 switches[TOPOLOGY_MAX_LEVELS];
	u32 first[TOPOLOGY_MAX_LEVELS]; /* the index of each level's first switch */
	unsigned int trunk; /* parallel cables to each top switch, which save top switches */
};

static u64 capacity(unsigned int radix, unsigned int levels)
{
	u64 ports = 2;

	while (levels--)
		ports *= radix / 2;
	return ports;
}

/* Returns the number of nodes. */
static u64 plan(struct tree *tree)
{
	u64 k = tree->radix / 2, width = 1;
	u64 nodes = tree->hosts * tree->adapters, groups = nodes;

	for (unsigned int level = 0; level + 1 < tree->levels; level++, width *= k) {
		groups = div_round_up(groups, k);
		tree->switches[level] = groups * width;
		nodes += groups * width;
	}
	tree->trunk = 1;
	for (u64 trunk = 2; trunk <= min(k, width); trunk++)
		if (k % trunk == 0 && groups * trunk <= tree->radix)
			tree->trunk = trunk;
	tree->switches[tree->levels - 1] = width / tree->trunk;
	return nodes + width / tree->trunk;
}

static int add_switches(struct topology *t, struct tree *tree, unsigned int level)
{
	tree->first[level] = t->num_nodes;
	for (u32 n = 1; n <= tree->switches[level]; n++) {
		struct topology_node *node = topology_add_node(t, NODE_SWITCH, tree->radix);

		if (!node)
			return -ENOMEM;
		node->enhanced_port0 = true;
		topology_set_guid(node, GUID_BASE + ((level + 1ULL) << 32) + GUID_STRIDE * n);
		if (level < 2 || level + 1 == tree->levels)
			snprintf(node->description, sizeof(node->description), "%s%u",
				 (const char *[]){ "leaf", "spine", "core" }[min(level, 2)], n);
		else
			snprintf(node->description, sizeof(node->description), "tier%u-%u",
				 level + 1, n);
	}
	return 0;
}

static int add_hosts(struct topology *t, const struct tree *tree)
{
	unsigned int down = tree->levels == 1 ? tree->radix : tree->radix / 2;

	for (u32 n = 0; n < tree->hosts * tree->adapters; n++) {
		struct topology_node *node = topology_add_node(t, NODE_CA, 1);

		if (!node)
			return -ENOMEM;
		topology_set_guid(node, GUID_BASE + GUID_STRIDE * (n + 1));
		snprintf(node->description, sizeof(node->description),
			 "host%" PRIu64 " mlx5_%" PRIu64, n / tree->adapters + 1,
			 n % tree->adapters);
		topology_cable(node, 1, t->nodes[n / down], n % down + 1);
	}
	return 0;
}

static void cable_upwards(struct topology *t, const struct tree *tree, unsigned int level)
{
	bool to_top = level + 2 == tree->levels;
	u32 k = tree->radix / 2, width = capacity(tree->radix, level) / 2;
	u32 down = to_top ? tree->radix : k, trunk = to_top ? tree->trunk : 1;

	for (u32 n = 0; n < tree->switches[level]; n++) {
		u32 group = n / width, member = n % width;

		for (u32 up = 0; up < k; up++) {
			u32 parent = ((group / down * width + member) * k + up) / trunk;

			topology_cable(t->nodes[tree->first[level] + n], k + up + 1,
				       t->nodes[tree->first[level + 1] + parent],
				       group % down * trunk + up % trunk + 1);
		}
	}
}

static int generate(struct topology **result, struct tree *tree)
{
	u64 nodes = plan(tree);
	struct topology *t;
	int err = 0;

	if (nodes > TOPOLOGY_MAX_NODES) {
		log_error("%" PRIu64 " adapters and switches exceed a subnet's %u unicast LIDs",
			  nodes, IB_LID_UNICAST_MAX);
		return -E2BIG;
	}
	t = calloc(1, sizeof(*t));
	if (!t)
		return topology_no_memory();
	for (unsigned int level = 0; level < tree->levels && !err; level++)
		err = add_switches(t, tree, level);
	if (err || add_hosts(t, tree)) {
		topology_free(t);
		return topology_no_memory();
	}
	for (unsigned int level = 0; level + 1 < tree->levels; level++)
		cable_upwards(t, tree, level);
	*result = t;
	return 0;
}

static int check_adapters(unsigned int adapters)
{
	if (adapters && adapters <= HOST_MAX_ADAPTERS)
		return 0;
	log_error("a host has 1 to %u adapters, not %u", HOST_MAX_ADAPTERS, adapters);
	return -EINVAL;
}

int topology_generate_hosts(struct topology **t, unsigned int hosts, unsigned int adapters)
{
	struct tree tree = { DEFAULT_RADIX, 1, .hosts = hosts, .adapters = adapters };

	if (check_adapters(adapters))
		return -EINVAL;
	if (!hosts || hosts > FABRIC_MAX_HOSTS) {
		log_error("a fabric has at least one host, and at most a subnet's %u unicast LIDs",
			  IB_LID_UNICAST_MAX);
		return -EINVAL;
	}
	/* Past three levels, larger switches leave more of the LIDs to hosts. */
	while (capacity(tree.radix, tree.levels) < tree.hosts * adapters) {
		if (tree.levels < 3)
			tree.levels++;
		else
			tree.radix += 4;
	}
	return generate(t, &tree);
}

int topology_generate_fat_tree(struct topology **t, unsigned int radix, unsigned int levels,
			       unsigned int adapters)
{
	struct tree tree = { radix, levels, .adapters = adapters };

	if (check_adapters(adapters))
		return -EINVAL;
	if (!radix || radix % 2 || radix > TOPOLOGY_MAX_PORTS) {
		log_error("a fat tree's radix is an even number from 2 to %u, not %u",
			  TOPOLOGY_MAX_PORTS, radix);
		return -EINVAL;
	}
	if (!levels || levels > TOPOLOGY_MAX_LEVELS) {
		log_error("a fat tree has 1 to %u levels, not %u", TOPOLOGY_MAX_LEVELS, levels);
		return -EINVAL;
	}
	tree.hosts = capacity(radix, levels) / adapters;
	if (!tree.hosts) {
		log_error("this fat tree's %" PRIu64 " host ports are too few for %u adapters",
			  capacity(radix, levels), adapters);
		return -EINVAL;
	}
	return generate(t, &tree);
}
