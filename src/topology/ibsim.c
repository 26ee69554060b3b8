#include "topology/ibsim.h"

#include "base/log.h"
#include "topology/build.h"

#include <stdlib.h>
#include <string.h>

/*
 * A copy of the topology without its nodes. Its names are sorted, and hold the fabric's node ids.
 */
static struct topology *kept;
static const char **id_of_node;

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct topology_name *const *)a)->text,
		      (*(struct topology_name *const *)b)->text);
}

static int keep_names(const struct topology *t, const u32 *ids)
{
	kept->names = calloc(t->num_names + 1, sizeof(void *));
	id_of_node = calloc(t->num_nodes, sizeof(*id_of_node));
	if (!kept->names || !id_of_node)
		return -ENOMEM;

	for (u32 i = 0; i < t->num_names; i++) {
		const struct topology_name *from = t->names[i];
		struct topology_name *name =
			topology_new_name(from->text, ids[from->node], from->port);

		if (!name)
			return -ENOMEM;
		kept->names[kept->num_names++] = name;
		if (name->port == WHOLE_NODE)
			id_of_node[name->node] = name->text;
	}
	qsort(kept->names, kept->num_names, sizeof(void *), compare_names);
	return 0;
}

static int keep_commands(const struct topology *t)
{
	kept->commands = calloc(t->num_commands + 1, sizeof(*kept->commands));
	kept->files = calloc(t->num_commands + 1, sizeof(*kept->files));
	if (!kept->commands || !kept->files)
		return -ENOMEM;

	for (u32 i = 0; i < t->num_commands; i++) {
		char *file = strdup(t->commands[i].at.file);

		if (!file)
			return -ENOMEM;
		kept->files[kept->num_files++] = file;
		kept->commands[kept->num_commands++] = t->commands[i];
		kept->commands[i].at.file = file;
	}
	return 0;
}

int ibsim_install(const struct topology *t, const u32 *ids)
{
	topology_free(kept);
	free(id_of_node);
	id_of_node = NULL;
	kept = calloc(1, sizeof(*kept));
	if (!kept)
		return -ENOMEM;
	return keep_names(t, ids) ?: keep_commands(t);
}

struct ibsim_id ibsim_id(const struct node *node)
{
	struct ibsim_id id;

	if (id_of_node[node_id(node)])
		printable(id.text, sizeof(id.text), id_of_node[node_id(node)]);
	else
		topology_standard_id(id.text, node->type, node->guid);
	return id;
}

int ibsim_find(const char *text, struct endpoint *found, char *why, size_t why_size)
{
	const struct topology_name key = { .text = text }, *key_at = &key;
	void **entry =
		bsearch(&key_at, kept->names, kept->num_names, sizeof(void *), compare_names);
	u64 guid;

	if (entry) {
		const struct topology_name *name = *entry;

		found->node = node_at(name->node);
		found->port = name->port == WHOLE_NODE ? NULL : node_port(found->node, name->port);
		return 0;
	}
	if (topology_id_guid(text, &guid)) {
		for_each_node(node) {
			if (node->guid == guid) {
				*found = (struct endpoint){ .node = node };
				return 0;
			}
		}
	}
	return endpoint_parse(text, found, why, why_size);
}

const struct topology_command *ibsim_commands(u32 *count)
{
	*count = kept->num_commands;
	return kept->commands;
}
