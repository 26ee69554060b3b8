/* The host's own name, and the resolver's answers for the fabric's hosts. */
#include "preload/host/host.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SCOPED_ADDRESS_BYTES (INET6_ADDRSTRLEN + NETDEV_NAME_BYTES)

/* What gethostname() becomes in a fortified program. */
int __gethostname_chk(char *name, size_t size, size_t room);

EXPORT int uname(struct utsname *names)
{
	int result = REAL(uname)(names);

	if (!result && place())
		strncpy(names->nodename, place()->host, sizeof(names->nodename));
	return result;
}

EXPORT int gethostname(char *name, size_t size)
{
	size_t needed;

	if (!place())
		return REAL(gethostname)(name, size);
	needed = strlen(place()->host) + 1;
	memcpy(name, place()->host, min(size, needed));
	return libc_result(size < needed ? -ENAMETOOLONG : 0);
}

EXPORT int __gethostname_chk(char *name, size_t size, size_t room)
{
	return size > room ? REAL(__gethostname_chk)(name, size, room) : gethostname(name, size);
}

/* Hands libc the host's address as a number, and so leaves it services and socket types. */
static int resolve_host(const struct host *host, const char *service, const struct addrinfo *hints,
			struct addrinfo **found)
{
	struct addrinfo numeric = *hints;
	const struct netdev *netdev = host_interface(host);
	const struct ip_prefix *ipv6 = netdev_address(netdev, AF_INET6);
	char text[SCOPED_ADDRESS_BYTES];
	int err;

	if (numeric.ai_family == AF_INET6 && !(numeric.ai_flags & AI_V4MAPPED)) {
		if (!ipv6)
			return EAI_ADDRFAMILY;
		inet_ntop(AF_INET6, &ipv6->ip, text, sizeof(text));
		if (IN6_IS_ADDR_LINKLOCAL(&ipv6->ip))
			sprintf(text + strlen(text), "%%%u", netdev->index);
	} else {
		inet_ntop(AF_INET, &netdev->carried_at, text, sizeof(text));
	}
	numeric.ai_flags |= AI_NUMERICHOST;
	err = REAL(getaddrinfo)(text, service, &numeric, found);
	if (!err && (*found)->ai_canonname) {
		free((*found)->ai_canonname);
		(*found)->ai_canonname = strdup(host->name);
	}
	return err;
}

static bool is_fabric_address(const char *name)
{
	struct in6_addr ip;

	if (!name)
		return false;
	if (inet_pton(AF_INET, name, &ip) == 1)
		return interface_with_address(AF_INET, &ip);
	return inet_pton(AF_INET6, name, &ip) == 1 && interface_with_address(AF_INET6, &ip);
}

EXPORT int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		       struct addrinfo **found)
{
	const char *scope = name && place() ? strchr(name, '%') : NULL;
	const struct netdev *netdev = scope ? own_interface_named(scope + 1, SIZE_MAX) : NULL;
	const struct host *host = NULL;
	struct addrinfo own_hints = { .ai_flags = AI_V4MAPPED };
	char text[SCOPED_ADDRESS_BYTES];

	if (!host_self())
		return REAL(getaddrinfo)(name, service, hints, found);
	if (hints)
		own_hints = *hints;
	/* The host's interfaces have both families, even in a container that has no network. */
	own_hints.ai_flags &= ~AI_ADDRCONFIG;

	if (!(own_hints.ai_flags & AI_NUMERICHOST))
		host = host_named(name);
	if (host)
		return resolve_host(host, service, &own_hints, found);

	/* libc would ask the kernel for the interface's index. */
	if (netdev && scope - name < INET6_ADDRSTRLEN) {
		snprintf(text, sizeof(text), "%.*s%%%u", (int)(scope - name), name, netdev->index);
		name = text;
	} else if ((!hints || hints->ai_flags & AI_ADDRCONFIG) && !is_fabric_address(name)) {
		/* Other addresses are the machine's to serve, so its families come first. */
		int err = REAL(getaddrinfo)(name, service, hints, found);

		if (err != EAI_NONAME && err != EAI_NODATA && err != EAI_ADDRFAMILY)
			return err;
	}
	return REAL(getaddrinfo)(name, service, &own_hints, found);
}

static void append_scope(char *text, u32 index)
{
	const struct netdev *netdev = own_interface_with_index(index);

	if (netdev)
		sprintf(text + strlen(text), "%%%s", netdev->name);
	else if (index)
		sprintf(text + strlen(text), "%%%u", index);
}

EXPORT int getnameinfo(const struct sockaddr *address, socklen_t length, char *name,
		       socklen_t name_size, char *service, socklen_t service_size, int flags)
{
	const void *ip = socket_ip_address(address, length);
	const struct netdev *netdev = ip ? interface_with_address(address->sa_family, ip) : NULL;
	char text[SCOPED_ADDRESS_BYTES];
	const char *answer = text;

	if (!netdev || !name || !name_size)
		return REAL(getnameinfo)(address, length, name, name_size, service, service_size,
					 flags);

	if (flags & NI_NUMERICHOST) {
		inet_ntop(address->sa_family, ip, text, sizeof(text));
		if (address->sa_family == AF_INET6)
			append_scope(text, ((const struct sockaddr_in6 *)address)->sin6_scope_id);
	} else {
		answer = interface_host(netdev)->name;
	}
	if (strlen(answer) >= name_size)
		return EAI_OVERFLOW;
	stpcpy(name, answer);
	if (!service || !service_size)
		return 0;
	return REAL(getnameinfo)(address, length, NULL, 0, service, service_size,
				 flags & ~NI_NAMEREQD);
}

/* What a struct hostent points to. */
struct hostent_data {
	char *aliases[1];
	char *addresses[2];
	union {
		struct in_addr ipv4;
		struct in6_addr ipv6;
	};
	char name[HOST_NAME_BYTES];
};

static struct hostent *fill_hostent(const struct netdev *netdev, int family, struct hostent *entry,
				    struct hostent_data *data)
{
	const struct ip_prefix *ipv6 = netdev_address(netdev, AF_INET6);

	*data = (struct hostent_data){ .addresses = { (char *)&data->ipv6 } };
	stpcpy(data->name, interface_host(netdev)->name);
	if (family == AF_INET6)
		data->ipv6 = ipv6 ? ipv6->ip : in6addr_any;
	else
		data->ipv4 = netdev->carried_at;
	*entry = (struct hostent){
		.h_name = data->name,
		.h_aliases = data->aliases,
		.h_addrtype = family,
		.h_length = family == AF_INET6 ? sizeof(data->ipv6) : sizeof(data->ipv4),
		.h_addr_list = data->addresses,
	};
	return entry;
}

static struct hostent *static_hostent(const struct netdev *netdev, int family)
{
	static struct hostent_data data;
	static struct hostent entry;

	return fill_hostent(netdev, family, &entry, &data);
}

static int buffered_hostent(const struct netdev *netdev, int family, struct hostent *entry,
			    char *buffer, size_t size, struct hostent **found, int *h_error)
{
	size_t padding = -(uintptr_t)buffer % _Alignof(struct hostent_data);

	if (size < padding + sizeof(struct hostent_data)) {
		*found = NULL;
		*h_error = NETDB_INTERNAL;
		errno = ERANGE;
		return ERANGE;
	}
	*found = fill_hostent(netdev, family, entry, (struct hostent_data *)(buffer + padding));
	*h_error = NETDB_SUCCESS;
	return 0;
}

static const struct netdev *interface_of_name(const char *name)
{
	const struct host *host = host_named(name);

	return host ? host_interface(host) : NULL;
}

static const struct netdev *interface_with_raw(int family, const void *address, size_t length)
{
	size_t needed = family == AF_INET6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);

	return length == needed ? interface_with_address(family, address) : NULL;
}

EXPORT struct hostent *gethostbyname(const char *name)
{
	const struct netdev *netdev = interface_of_name(name);

	return netdev ? static_hostent(netdev, AF_INET) : REAL(gethostbyname)(name);
}

/* A link-local address does not count: it needs a scope, which a hostent cannot give. */
static bool has_hostent(const struct netdev *netdev, int family)
{
	const struct ip_prefix *ipv6 = netdev_address(netdev, AF_INET6);

	return family == AF_INET ||
	       (family == AF_INET6 && ipv6 && !IN6_IS_ADDR_LINKLOCAL(&ipv6->ip));
}

EXPORT struct hostent *gethostbyname2(const char *name, int family)
{
	const struct netdev *netdev = interface_of_name(name);

	if (!netdev)
		return REAL(gethostbyname2)(name, family);
	if (has_hostent(netdev, family))
		return static_hostent(netdev, family);
	h_errno = NO_DATA;
	return NULL;
}

EXPORT struct hostent *gethostbyaddr(const void *address, socklen_t length, int family)
{
	const struct netdev *netdev = interface_with_raw(family, address, length);

	return netdev ? static_hostent(netdev, family) :
			REAL(gethostbyaddr)(address, length, family);
}

EXPORT int gethostbyname_r(const char *name, struct hostent *entry, char *buffer, size_t size,
			   struct hostent **found, int *h_error)
{
	const struct netdev *netdev = interface_of_name(name);

	if (!netdev)
		return REAL(gethostbyname_r)(name, entry, buffer, size, found, h_error);
	return buffered_hostent(netdev, AF_INET, entry, buffer, size, found, h_error);
}

EXPORT int gethostbyname2_r(const char *name, int family, struct hostent *entry, char *buffer,
			    size_t size, struct hostent **found, int *h_error)
{
	const struct netdev *netdev = interface_of_name(name);

	if (!netdev)
		return REAL(gethostbyname2_r)(name, family, entry, buffer, size, found, h_error);
	if (has_hostent(netdev, family))
		return buffered_hostent(netdev, family, entry, buffer, size, found, h_error);
	*found = NULL;
	*h_error = NO_DATA;
	return 0;
}

EXPORT int gethostbyaddr_r(const void *address, socklen_t length, int family, struct hostent *entry,
			   char *buffer, size_t size, struct hostent **found, int *h_error)
{
	const struct netdev *netdev = interface_with_raw(family, address, length);

	if (!netdev)
		return REAL(gethostbyaddr_r)(address, length, family, entry, buffer, size, found,
					     h_error);
	return buffered_hostent(netdev, family, entry, buffer, size, found, h_error);
}
