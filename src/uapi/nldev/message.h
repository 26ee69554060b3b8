/* One request of RDMA netlink, and the building of its replies. */
#pragma once

#include "base/registry.h"
#include "uapi/nldev/nldev.h"

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

/* What Linux 6.12 has, and older headers lack. */
enum {
	NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE = RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC + 1,
	NLDEV_ATTR_DRIVER_DETAILS,
	NLDEV_ATTR_RES_SUBTYPE,
	NLDEV_ATTR_DEV_TYPE,
	NLDEV_ATTR_PARENT_NAME,
	NLDEV_ATTR_NAME_ASSIGN_TYPE,
	NLDEV_ATTR_EVENT_TYPE,
	NLDEV_SYS_ATTR_MONITOR_MODE,
	NLDEV_ATTRS
};

enum {
	NLDEV_CMD_RES_SRQ_GET_RAW = RDMA_NLDEV_CMD_STAT_GET_STATUS + 1,
	NLDEV_CMD_NEWDEV,
	NLDEV_CMD_DELDEV,
};

struct nldev_call {
	const struct nldev_peer *peer;
	const struct nlmsghdr *request;
	const struct nlattr *attrs[NLDEV_ATTRS]; /* each is as long as its type needs */
	const char *why;			 /* of an error, for the extended ACK */

	struct list *replies;
	struct nldev_datagram *reply; /* the one being built */
	int reply_err;		      /* the first failure to build one; later steps do nothing */
};

/* Either function may be NULL. They return 0 or -errno. */
struct nldev_command {
	u16 op;
	int (*doit)(struct nldev_call *call);
	int (*dump)(struct nldev_call *call);
};

#define NLDEV_COMMAND(name, doit, dump)                                                           \
	static const struct nldev_command command_##name = { RDMA_NLDEV_CMD_##name, doit, dump }; \
	REGISTER(nldev_commands, command_##name)

/* Fills in call->attrs. Returns -EINVAL if one is too short for its type. */
int nldev_parse(struct nldev_call *call);

/* 0 if the request lacks it. */
u32 nldev_get_u32(const struct nldev_call *call, u16 type);
u8 nldev_get_u8(const struct nldev_call *call, u16 type);
/* NULL if the request lacks it. */
const char *nldev_get_string(const struct nldev_call *call, u16 type);

/* The adapter that the request names by its index, or NULL. */
const struct node *nldev_device(const struct nldev_call *call);
/* The port of that adapter that it names, or NULL. */
const struct port *nldev_port(const struct nldev_call *call);

/* NOLINTBEGIN(bugprone-macro-parentheses): @it is declared here. */
#define for_each_nldev_device(it, call) \
	for (const struct node *it = NULL; (it = nldev_device_after(call, it));)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The host's adapters by their indexes, without those that have been removed. */
const struct node *nldev_device_after(const struct nldev_call *call, const struct node *previous);

/* Whether the sender has CAP_NET_ADMIN. */
bool nldev_is_admin(const struct nldev_call *call);

void nldev_begin_raw(struct nldev_call *call, u16 type, u16 flags);
void nldev_append(struct nldev_call *call, const void *data, size_t size);
/* Starts an answer to command @op, with the index and name of @adapter unless that is NULL. */
void nldev_begin(struct nldev_call *call, u16 op, const struct node *adapter);

void nldev_put(struct nldev_call *call, u16 type, const void *value, size_t size);
void nldev_put_u8(struct nldev_call *call, u16 type, u8 value);
void nldev_put_u32(struct nldev_call *call, u16 type, u32 value);
/* As in Linux, a process that the asker cannot see has no pid. */
void nldev_put_pid(struct nldev_call *call, s32 pid);
void nldev_put_u64(struct nldev_call *call, u16 type, u64 value);
void nldev_put_string(struct nldev_call *call, u16 type, const char *value);

/* Returns what nldev_end_nest() needs. Linux sets NLA_F_NESTED only in its newer types. */
u32 nldev_begin_nest(struct nldev_call *call, u16 type);
void nldev_end_nest(struct nldev_call *call, u32 start);

/* How many more bytes the message can take. */
size_t nldev_room(const struct nldev_call *call);
