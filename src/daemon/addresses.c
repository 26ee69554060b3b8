/* Publishes the hosts' names and addresses in the fabric's folder. */
#include "base/sys.h"
#include "ipc/paths.h"
#include "net/change.h"
#include "net/directory.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/mman.h>

static struct directory *directory;

static void copy_netdevs(u32 host)
{
	for_each_netdev(netdev, host)
		directory_netdevs(directory)[netdev_id(netdev)] = *netdev;
}

/* Those that have been removed too, and a new one before the link that leads to it. */
static void copy_vlans(void)
{
	for (u32 id = directory->room - NETDEV_VLANS; id < fabric()->num_netdevs; id++)
		directory_netdevs(directory)[id] = *netdev_at(id);
	directory->ip = fabric()->ip;
	store_release(&directory->num_netdevs, fabric()->num_netdevs);
}

static int write_directory(void)
{
	u32 room = fabric()->num_netdevs + (fabric()->options.roce ? NETDEV_VLANS : 0);
	size_t size = directory_bytes(fabric()->num_hosts, room);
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

	directory->ip = fabric()->ip;
	directory->num_hosts = fabric()->num_hosts;
	directory->num_netdevs = fabric()->num_netdevs;
	directory->room = room;
	directory->private_ports = fabric()->options.private_ports;
	for (u32 host = 0; host < fabric()->num_hosts; host++) {
		directory->hosts[host] = *host_at(host);
		copy_netdevs(host);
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
	/* Without a directory, programs see the machine's own names and addresses. */
	if (fabric()->options.netdev)
		return 0;
	return write_directory() ?: write_addresses();
}
AT_STARTUP(STARTUP_CORE, addresses_publish);

static void addresses_follow_port(struct port *port, unsigned int changes)
{
	u32 host = port_node(port)->host;

	if (directory && changes & PORT_CHANGED_NETDEVS)
		copy_vlans();
	if (directory && host != NO_HOST)
		copy_netdevs(host);
}
ON_PORT_CHANGE(addresses_follow_port);
