/* The daemon's side of SIM_HOST: see ipc/sim_host.h. */
#include "ipc/sim_host.h"
#include "topology/ibsim.h"
#include "uapi/sysfs/sysfs.h"

#include <stdlib.h>

/* For each node, the nearest adapter by the cables, or NULL: a search from all adapters at once. */
static void find_nearest(const struct node **nearest, u32 *queue)
{
	u32 queued = 0;

	for_each_node(node) {
		if (node->host != NO_HOST) {
			nearest[node_id(node)] = node;
			queue[queued++] = node_id(node);
		}
	}
	for (u32 i = 0; i < queued; i++) {
		for_each_port(port, node_at(queue[i])) {
			u32 next = port_at(port->peer)->node;

			if (port->peer && !nearest[next]) {
				nearest[next] = nearest[queue[i]];
				queue[queued++] = next;
			}
		}
	}
}

static void write_entry(FILE *file, const char *name, const struct node *node,
			const struct node *adapter)
{
	if (!adapter)
		return;
	fprintf(file, "\n%s%c%s %s", name, '\0', host_at(adapter->host)->name, adapter->name);
	if (adapter != node)
		fprintf(file, " %s", ibsim_id(adapter).text);
}

static int write_entries(const struct node **nearest)
{
	FILE *file = fopen(SIM_HOSTS_FILE, "we");

	if (!file)
		return -errno;
	for_each_node(node)
		write_entry(file, ibsim_id(node).text, node, nearest[node_id(node)]);
	for_each_node(node)
		write_entry(file, node->description, node, nearest[node_id(node)]);
	for_each_node(node)
		if (node->host != NO_HOST && !adapter_index(node))
			write_entry(file, host_at(node->host)->name, node, node);
	return fclose(file) ? -errno : 0;
}

static int write_sim_hosts(void)
{
	const struct node **nearest = calloc(fabric()->num_nodes, sizeof(void *));
	u32 *queue = calloc(fabric()->num_nodes, sizeof(*queue));
	int err = -ENOMEM;

	if (nearest && queue) {
		find_nearest(nearest, queue);
		err = write_entries(nearest);
	}
	free(nearest);
	free(queue);
	return err;
}
AT_STARTUP(STARTUP_LATE, write_sim_hosts);

static void build_listings(struct sysfs_dir root, u32 host)
{
	for (u32 i = 0; i < host_at(host)->num_adapters; i++) {
		const char *name = host_adapter(host_at(host), i)->name;
		struct sysfs_dir dir = sysfs_open(root, SIM_HOST_ALONE "/%s", name);

		sysfs_link(dir, name, "../../sys/class/infiniband/%s", name);
		sysfs_close(dir);
	}
}

static const struct sysfs_part listings_part = { .build = build_listings };
SYSFS_PART(listings_part);
