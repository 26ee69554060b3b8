/* The host that a program seems to run on: its name, its addresses and its interfaces. */
#pragma once

#include "net/netdev.h"
#include "preload/preload.h"

#include <sys/socket.h>

/*
 * Serves an ioctl of type 0x89 (SIOC...) if it concerns the host's interfaces. @result is what libc
 * would return.
 */
bool host_ioctl(int fd, unsigned long request, void *argument, int *result);

/* These map the fabric's directory on first use. Each returns NULL if there is no such thing. */
const struct host *host_self(void);
const struct host *host_named(const char *name);
/* Of any host. @address is a struct in_addr or a struct in6_addr. */
const struct netdev *interface_with_address(int family, const void *address);
/* The program's own host's: the first if @previous is NULL. */
const struct netdev *own_interface_after(const struct netdev *previous);
/* @name ends at a null byte, or after @size bytes. */
const struct netdev *own_interface_named(const char *name, size_t size);
const struct netdev *own_interface_with_index(u32 index);

/* NOLINTBEGIN(bugprone-macro-parentheses): @it is declared here. */
#define for_each_own_interface(it) \
	for (const struct netdev *it = NULL; (it = own_interface_after(it));)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The rest need something that one of the above has returned. */

/* The interface whose addresses the host's name resolves to. */
const struct netdev *host_interface(const struct host *host);
const struct host *interface_host(const struct netdev *netdev);
/* The program's own interface that leads to @peer. */
const struct netdev *own_interface_towards(const struct netdev *peer);
bool host_ports_are_private(void);

/* The IP address inside a socket address; NULL if it has none, or is cut short. */
const void *socket_ip_address(const struct sockaddr *address, socklen_t length);

/* rtnetlink. The socket calls report what was sent, and ask before they receive. */
void netlink_socket_opened(void);
void netlink_sent(int fd, const void *data, size_t size);
bool netlink_awaits_reply(int fd);
ssize_t netlink_receive(int fd, struct msghdr *message, int flags);
