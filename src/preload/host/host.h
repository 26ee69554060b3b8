/* The host that a program seems to run on: its name, its addresses and its interface, ib0. */
#pragma once

#include "ipc/directory.h"
#include "net/netdev.h"
#include "preload/preload.h"

#include <sys/socket.h>

/* Serves an ioctl of type 0x89 (SIOC...) if it concerns ib0. @result is what libc would return. */
bool host_ioctl(int fd, unsigned long request, void *argument, int *result);

/* These map the fabric's directory on first use. Each returns NULL if there is no such host. */
const struct directory_entry *host_self(void);
const struct directory_entry *host_named(const char *name);
/* @address is a struct in_addr or a struct in6_addr. */
const struct directory_entry *host_with_address(int family, const void *address);

/* The rest need a host that one of the above has returned. */
struct in_addr host_ipv4(const struct directory_entry *host);
struct in_addr host_ipv4_broadcast(const struct directory_entry *host);
struct in6_addr host_ipv4_mapped(const struct directory_entry *host);
bool host_ports_are_private(void);

/* IFF_UP and the like. */
unsigned int host_interface_flags(const struct directory_entry *host);

/* The IP address inside a socket address; NULL if it has none, or is cut short. */
const void *socket_ip_address(const struct sockaddr *address, socklen_t length);

/* rtnetlink. The socket calls report what was sent, and ask before they receive. */
void netlink_socket_opened(void);
void netlink_sent(int fd, const void *data, size_t size);
bool netlink_awaits_reply(int fd);
ssize_t netlink_receive(int fd, struct msghdr *message, int flags);
