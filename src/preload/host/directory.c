/* Finds hosts and their interfaces in the fabric's directory. */
#include "net/directory.h"
#include "base/sys.h"
#include "preload/host/host.h"

#include <string.h>
#include <sys/mman.h>

static const struct directory *mapped;

static const struct directory *map_directory(const char *folder)
{
	char path[FABRIC_PATH_BYTES + sizeof("/" DIRECTORY_FILE)];
	struct directory *found = NULL;
	struct stat status;
	int fd;

	stpcpy(stpcpy(path, folder), "/" DIRECTORY_FILE);
	fd = sys_open(path, O_RDONLY);
	if (fd < 0)
		return NULL;
	if (!sys_fstat(fd, &status) && (size_t)status.st_size >= sizeof(*found))
		found = sys_mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
	sys_close(fd);

	/* Another thread may have been quicker. */
	if (found && (directory_bytes(found->num_hosts, found->room) != (size_t)status.st_size ||
		      !compare_exchange(&mapped, NULL, found)))
		sys_call(munmap, found, status.st_size);
	return load_acquire(&mapped);
}

static const struct directory *directory(void)
{
	const struct directory *known = load_acquire(&mapped);

	return known || !place() ? known : map_directory(place()->folder);
}

const struct host *host_named(const char *name)
{
	const struct directory *all = name ? directory() : NULL;

	for (u32 i = 0; all && i < all->num_hosts; i++) {
		if (!strcasecmp(all->hosts[i].name, name))
			return &all->hosts[i];
	}
	return NULL;
}

const struct host *host_self(void)
{
	static const struct host *self;

	if (!load_acquire(&self) && place())
		store_release(&self, host_named(place()->host));
	return load_acquire(&self);
}

const struct netdev *interface_with_address(int family, const void *address)
{
	struct in6_addr ip;

	if (!address || (family != AF_INET && family != AF_INET6))
		return NULL;
	ip = family == AF_INET ? ip_from_v4(*(const struct in_addr *)address) :
				 *(const struct in6_addr *)address;
	if (!directory())
		return NULL;
	return netdev_search(directory_netdevs(mapped), mapped->num_netdevs, &mapped->ip, &ip);
}

static const struct netdev *interface_at(u32 id)
{
	return id && id < mapped->num_netdevs ? &directory_netdevs(mapped)[id] : NULL;
}

const struct netdev *own_interface_after(const struct netdev *previous)
{
	if (previous)
		return interface_at(previous->next);
	return host_self() ? host_interface(host_self()) : NULL;
}

const struct netdev *own_interface_named(const char *name, size_t size)
{
	for_each_own_interface(netdev)
		if (strnlen(name, size) == strlen(netdev->name) &&
		    !strncmp(name, netdev->name, size))
			return netdev;
	return NULL;
}

const struct netdev *own_interface_with_index(u32 index)
{
	for_each_own_interface(netdev)
		if (netdev->index == index)
			return netdev;
	return NULL;
}

const struct netdev *host_interface(const struct host *host)
{
	return interface_at(host->first_netdev);
}

const struct host *interface_host(const struct netdev *netdev)
{
	return &mapped->hosts[netdev->host];
}

const struct netdev *own_interface_towards(const struct netdev *peer)
{
	for_each_own_interface(netdev)
		if (netdev->rail == peer->rail)
			return netdev;
	return host_interface(host_self());
}

bool host_ports_are_private(void)
{
	return mapped->private_ports;
}

const void *socket_ip_address(const struct sockaddr *address, socklen_t length)
{
	if (!address || length < sizeof(struct sockaddr_in))
		return NULL;
	if (address->sa_family == AF_INET)
		return &((const struct sockaddr_in *)address)->sin_addr;
	if (address->sa_family == AF_INET6 && length >= sizeof(struct sockaddr_in6))
		return &((const struct sockaddr_in6 *)address)->sin6_addr;
	return NULL;
}
