/* Publishes the hosts' names and addresses in the fabric's folder. */
#include "base/sys.h"
#include "ipc/directory.h"
#include "ipc/paths.h"
#include "net/change.h"
#include "net/netdev.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

_Static_assert(sizeof(((struct directory_entry *)0)->name) >= HOST_NAME_BYTES, "a name fits");

static struct directory *directory;

static void describe_port(u32 host)
{
	struct directory_entry *entry = &directory->hosts[host];
	const struct port *port = host_ipoib_port(host);

	store_relaxed(&entry->subnet_prefix, port->subnet_prefix);
	store_relaxed(&entry->port_guid, port->guid);
	store_relaxed(&entry->active, port->state == PORT_ACTIVE);
}

static int write_directory(void)
{
	size_t size = directory_bytes(fabric()->num_hosts);
	int fd = sys_open(DIRECTORY_FILE, O_RDWR | O_CREAT | O_EXCL);
	int err;

	if (fd < 0)
		return fd;
	/* Allocated now, since a full disk would otherwise show as SIGBUS. */
	err = -posix_fallocate(fd, 0, size);
	if (!err)
		directory = sys_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	sys_close(fd);
	if (!directory)
		return err ?: -ENOMEM;

	directory->first_address = host_address(0);
	directory->num_hosts = fabric()->num_hosts;
	directory->private_ports = fabric()->options.private_ports;
	for (u32 host = 0; host < fabric()->num_hosts; host++) {
		stpcpy(directory->hosts[host].name, host_at(host)->name);
		describe_port(host);
	}
	return 0;
}

/* The same in the form of /etc/hosts, for people and scripts. */
static int write_addresses(void)
{
	FILE *file = fopen(ADDRESSES_FILE, "we");

	if (!file)
		return -errno;
	for (u32 host = 0; host < fabric()->num_hosts; host++) {
		struct in_addr address = { htonl(host_address(host)) };

		fprintf(file, "%s %s\n", inet_ntoa(address), host_at(host)->name);
	}
	return fclose(file) ? -errno : 0;
}

static int addresses_publish(void)
{
	unlink(DIRECTORY_FILE);
	return write_directory() ?: write_addresses();
}
AT_STARTUP(STARTUP_CORE, addresses_publish);

static void addresses_follow_port(struct port *port, unsigned int changes)
{
	u32 host = port_node(port)->host;

	if (directory && host != NO_HOST && port == host_ipoib_port(host))
		describe_port(host);
}
ON_PORT_CHANGE(addresses_follow_port);
