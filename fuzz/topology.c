/* Any text is refused, or becomes a sound fabric whose dump reads back as the same graph. */
#include "fuzz.h"

#include "base/heap.h"
#include "net/counters.h"
#include "net/names.h"
#include "net/netdev.h"
#include "topology/topology.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int read_bytes(struct topology **t, const void *data, size_t size)
{
	int fd = memfd_create("topology", MFD_CLOEXEC), err;
	char path[32];

	require(fd >= 0 && write(fd, data, size) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	err = topology_read(t, path);
	close(fd);
	return err;
}

static void check_fabric(void)
{
	for (u32 i = 0; i < fabric()->num_hosts; i++) {
		const char *name = host_at(i)->name;

		require(*name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz"
						    "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-")]);
		require(host_find(name) == (int)i);
	}
	for_each_node(node) {
		for_each_port(port, node) {
			require(!port->peer || port_at(port->peer)->peer == port_id(port));
			require(port->guid && port->max_speed < SPEED_COUNT &&
				link_width_code(port->max_width));
		}
	}
}

static void check_dump(struct topology_counts counts)
{
	struct topology_counts again;
	struct topology *t = NULL;
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	require(out);
	topology_dump(out);
	fclose(out);
	require(!read_bytes(&t, text, size));
	again = topology_count(t);
	require(!memcmp(&counts, &again, sizeof(counts)));
	topology_free(t);
	free(text);
}

static void free_fabric(void)
{
	const struct fabric *f = fabric();

	heap_free(f->netdevs, f->num_ports * sizeof(struct netdev));
	heap_free(f->hosts, f->num_hosts * sizeof(struct host));
	heap_free(f->nodes, f->num_nodes * sizeof(struct node));
	heap_free(f->ports, f->num_ports * sizeof(struct port));
	heap_free(f->counters, f->num_ports * sizeof(struct port_counters));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct topology *t;

	if (read_bytes(&t, data, size))
		return 0;
	require(arena_base || arena_create() >= 0);
	if (!topology_install(t)) {
		check_fabric();
		/* No agent has started, so none may hear of it. */
		for_each_node(node)
			for_each_port(port, node)
				port->state = PORT_INIT;
		check_dump(topology_count(t));
		free_fabric();
	}
	topology_free(t);
	return 0;
}
