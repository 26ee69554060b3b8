#include "net/names.h"

#include "base/log.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHOICES_SHOWN 8

static int compare_descriptions(const void *a, const void *b)
{
	return strcmp(node_at(*(const u32 *)a)->description, node_at(*(const u32 *)b)->description);
}

int names_find_repeats(void)
{
	u32 *ids = calloc(fabric()->num_nodes, sizeof(*ids)), count = 0;

	if (!ids)
		return -ENOMEM;
	for_each_node(node)
		if (node->host == NO_HOST)
			ids[count++] = node_id(node);
	qsort(ids, count, sizeof(*ids), compare_descriptions);
	for (u32 i = 1; i < count; i++) {
		if (compare_descriptions(&ids[i - 1], &ids[i]))
			continue;
		node_at(ids[i - 1])->description_repeats = true;
		node_at(ids[i])->description_repeats = true;
	}
	free(ids);
	return 0;
}

struct name node_address_name(const struct node *node)
{
	u16 lid = node_port(node, node->type != NODE_SWITCH)->lid;
	struct name name;

	if (lid)
		snprintf(name.text, sizeof(name.text), "lid:%u", lid);
	else
		snprintf(name.text, sizeof(name.text), "0x%016" PRIx64, node->guid);
	return name;
}

struct name node_name(const struct node *node)
{
	char description[sizeof(node->description)];
	struct name name;

	if (node->host != NO_HOST)
		snprintf(name.text, sizeof(name.text), "%s %s", host_at(node->host)->name,
			 node->name);
	else if (node->description_repeats)
		snprintf(name.text, sizeof(name.text), "\"%s\" (%.18s)",
			 printable(description, sizeof(description), node->description),
			 node_address_name(node).text);
	else
		snprintf(name.text, sizeof(name.text), "\"%s\"",
			 printable(description, sizeof(description), node->description));
	return name;
}

struct name port_name(const struct port *port)
{
	struct name name = node_name(port_node(port));
	size_t used = strlen(name.text);

	snprintf(name.text + used, sizeof(name.text) - used, " port %u", port->num);
	return name;
}

struct name node_owner_name(const struct node *node)
{
	struct name name;

	if (node->host == NO_HOST)
		return node_name(node);
	snprintf(name.text, sizeof(name.text), "%s", host_at(node->host)->name);
	return name;
}

int host_find(const char *name)
{
	for (u32 i = 0; i < fabric()->num_hosts; i++)
		if (!strcasecmp(host_at(i)->name, name))
			return i;
	return -ENOENT;
}

static bool parse_number(const char *text, int base, u64 *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, base);
	return isxdigit((u8)*text) && !*end && !errno;
}

/* Each find_by_*() returns how many nodes match, and the last of them. */
static unsigned int find_by_description(const char *text, struct endpoint *found)
{
	unsigned int matches = 0;

	for_each_node(node) {
		if (!strcmp(node->description, text)) {
			found->node = node;
			matches++;
		}
	}
	return matches;
}

/* "host1 mlx5_0", whatever its description is by now. */
static unsigned int find_by_name(const char *text, struct endpoint *found)
{
	for_each_node(node) {
		if (node->host != NO_HOST && !strcmp(node_name(node).text, text)) {
			found->node = node;
			return 1;
		}
	}
	return 0;
}

static unsigned int find_by_address(const char *text, struct endpoint *found)
{
	bool by_lid = !strncasecmp(text, "lid:", 4);
	u64 value;

	if (by_lid ? !parse_number(text + 4, 0, &value) || value > IB_LID_UNICAST_MAX :
		     !parse_number(text, 16, &value))
		return 0;

	for_each_node(node) {
		bool is_switch = node->type == NODE_SWITCH;

		found->node = node;
		if (!by_lid && node->guid == value)
			return 1;
		for (unsigned int num = !is_switch; num <= (is_switch ? 0 : node->num_ports);
		     num++) {
			struct port *port = node_port(node, num);

			if (by_lid ? port_owns_lid(port, value) : port->guid == value) {
				found->port = is_switch ? NULL : port;
				return 1;
			}
		}
	}
	return 0;
}

static unsigned int find_node(const char *text, struct endpoint *found)
{
	int host = host_find(text);

	found->port = NULL;
	if (host >= 0) {
		found->node = host_adapter(host_at(host), 0);
		return 1;
	}
	return find_by_description(text, found)	 ?:
		       find_by_name(text, found) ?:
						   find_by_address(text, found);
}

static void list_choices(const char *text, char *why, size_t size)
{
	size_t used =
		snprintf(why, size, "no node is called '%s'; give a GUID, lid:N or one of:", text);
	unsigned int shown[2] = {};

	for_each_node(node) {
		unsigned int nth;

		if (node->host != NO_HOST && adapter_index(node))
			continue;
		nth = shown[node->host == NO_HOST]++;
		if (nth <= CHOICES_SHOWN && used < size)
			used += snprintf(why + used, size - used, " %s",
					 nth < CHOICES_SHOWN ? node_owner_name(node).text : "...");
	}
}

int endpoint_parse(const char *text, struct endpoint *found, char *why, size_t why_size)
{
	unsigned int matches = find_node(text, found);
	const char *colon = strrchr(text, ':');
	bool has_port = false;
	char node[128];
	u64 num;

	/* A description may itself end in ":1", so the whole text came first. */
	if (!matches && colon && parse_number(colon + 1, 10, &num)) {
		snprintf(node, sizeof(node), "%.*s", (int)(colon - text), text);
		matches = find_node(node, found);
		has_port = true;
	}

	if (!matches) {
		list_choices(text, why, why_size);
		return -ENOENT;
	}
	if (matches > 1) {
		snprintf(why, why_size,
			 "'%s' describes %u nodes; give lid:N or a GUID, such as 0x%016" PRIx64,
			 text, matches, found->node->guid);
		return -ENOTUNIQ;
	}
	if (has_port && (!num || num > found->node->num_ports)) {
		snprintf(why, why_size, "%s has no port %" PRIu64 "; its ports are 1 to %u",
			 node_name(found->node).text, num, found->node->num_ports);
		return -ENOENT;
	}
	if (has_port)
		found->port = node_port(found->node, num);
	return 0;
}
