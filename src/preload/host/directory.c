/* Finds hosts in the fabric's directory. */
#include "base/sys.h"
#include "preload/host/host.h"

#include <net/if.h>
#include <string.h>
#include <sys/mman.h>

/* From <linux/if.h>, which cannot stand beside <net/if.h> in every order. */
#define INTERFACE_LOWER_UP BIT(16)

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
	if (found && (directory_bytes(found->num_hosts) != (size_t)status.st_size ||
		      !compare_exchange(&mapped, NULL, found)))
		sys_call(munmap, found, status.st_size);
	return load_acquire(&mapped);
}

static const struct directory *directory(void)
{
	const struct directory *known = load_acquire(&mapped);

	return known || !place() ? known : map_directory(place()->folder);
}

const struct directory_entry *host_named(const char *name)
{
	const struct directory *all = name ? directory() : NULL;

	for (u32 i = 0; all && i < all->num_hosts; i++) {
		if (!strcasecmp(all->hosts[i].name, name))
			return &all->hosts[i];
	}
	return NULL;
}

const struct directory_entry *host_self(void)
{
	static const struct directory_entry *self;

	if (!load_acquire(&self) && place())
		store_release(&self, host_named(place()->host));
	return load_acquire(&self);
}

static const struct directory_entry *host_with_ipv4(u32 address)
{
	const struct directory *all = address >> 24 == IN_LOOPBACKNET ? directory() : NULL;

	if (!all || address - all->first_address >= all->num_hosts)
		return NULL;
	return &all->hosts[address - all->first_address];
}

static const struct directory_entry *host_with_ipv6(const struct in6_addr *address)
{
	const struct directory *all = IN6_IS_ADDR_LINKLOCAL(address) ? directory() : NULL;

	if (IN6_IS_ADDR_V4MAPPED(address))
		return host_with_ipv4(ntohl(address->s6_addr32[3]));
	for (u32 i = 0; all && i < all->num_hosts; i++) {
		struct in6_addr own = ipoib_link_local(all->hosts[i].port_guid);

		if (IN6_ARE_ADDR_EQUAL(&own, address))
			return &all->hosts[i];
	}
	return NULL;
}

const struct directory_entry *host_with_address(int family, const void *address)
{
	if (address && family == AF_INET)
		return host_with_ipv4(ntohl(((const struct in_addr *)address)->s_addr));
	if (address && family == AF_INET6)
		return host_with_ipv6(address);
	return NULL;
}

struct in_addr host_ipv4(const struct directory_entry *host)
{
	return (struct in_addr){ htonl(mapped->first_address + (host - mapped->hosts)) };
}

struct in_addr host_ipv4_broadcast(const struct directory_entry *host)
{
	return (struct in_addr){ host_ipv4(host).s_addr | htonl(~IPOIB_IPV4_NETMASK) };
}

struct in6_addr host_ipv4_mapped(const struct directory_entry *host)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), host_ipv4(host).s_addr } };
}

bool host_ports_are_private(void)
{
	return mapped->private_ports;
}

unsigned int host_interface_flags(const struct directory_entry *host)
{
	return IFF_UP | IFF_BROADCAST | IFF_MULTICAST |
	       (load_relaxed(&host->active) ? IFF_RUNNING | INTERFACE_LOWER_UP : 0);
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
