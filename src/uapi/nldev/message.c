#include "uapi/nldev/message.h"

#include "hca/process.h"
#include "shm/pid.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

#define CHARDEV_TYPE_CHARACTERS 32

/* The attributes that are read from requests. Any other is passed over. */
static const struct policy {
	u8 least;      /* bytes */
	u8 max_string; /* characters; 0 for a number */
} policy[NLDEV_ATTRS] = {
	[RDMA_NLDEV_ATTR_CHARDEV_TYPE] = { 1, CHARDEV_TYPE_CHARACTERS },
	[RDMA_NLDEV_ATTR_DEV_INDEX] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_PORT_INDEX] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_RES_CM_IDN] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_RES_CQN] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_RES_CTXN] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_RES_LQPN] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_RES_MRN] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_RES_PDN] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_RES_SRQN] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_STAT_COUNTER_ID] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_STAT_MODE] = { .least = sizeof(u32) },
	[RDMA_NLDEV_ATTR_STAT_RES] = { .least = sizeof(u32) },
	[NLDEV_ATTR_DRIVER_DETAILS] = { .least = sizeof(u8) },
};

static bool is_valid(const struct nlattr *attr, const struct policy *rule)
{
	size_t size = attr->nla_len - sizeof(*attr);

	return size >= rule->least &&
	       (!rule->max_string || memchr(attr + 1, '\0', min(size, rule->max_string + 1UL)));
}

/* NL_VALIDATE_LIBERAL: the last of a type counts, and what is no whole attribute ends the list. */
int nldev_parse(struct nldev_call *call)
{
	const u8 *bytes = (const u8 *)call->request;
	size_t end = call->request->nlmsg_len;

	for (size_t at = NLMSG_HDRLEN; at + sizeof(struct nlattr) <= end;) {
		const struct nlattr *attr = (const void *)(bytes + at);
		u16 type = attr->nla_type & NLA_TYPE_MASK;

		if (attr->nla_len < sizeof(*attr) || attr->nla_len > end - at)
			break;
		if (type < NLDEV_ATTRS && policy[type].least) {
			if (!is_valid(attr, &policy[type]))
				return -EINVAL;
			call->attrs[type] = attr;
		}
		at += NLA_ALIGN(attr->nla_len);
	}
	return 0;
}

u32 nldev_get_u32(const struct nldev_call *call, u16 type)
{
	return call->attrs[type] ? *(const u32 *)(call->attrs[type] + 1) : 0;
}

u8 nldev_get_u8(const struct nldev_call *call, u16 type)
{
	return call->attrs[type] ? *(const u8 *)(call->attrs[type] + 1) : 0;
}

const char *nldev_get_string(const struct nldev_call *call, u16 type)
{
	return call->attrs[type] ? (const char *)(call->attrs[type] + 1) : NULL;
}

const struct node *nldev_device_after(const struct nldev_call *call, const struct node *previous)
{
	const struct host *host = host_at(call->peer->host);
	const struct node *next = NULL;

	for (u32 i = 0; i < host->num_adapters; i++) {
		const struct node *adapter = host_adapter(host, i);

		if (!adapter->removed &&
		    (!previous || adapter->device_index > previous->device_index) &&
		    (!next || adapter->device_index < next->device_index))
			next = adapter;
	}
	return next;
}

const struct node *nldev_device(const struct nldev_call *call)
{
	if (!call->attrs[RDMA_NLDEV_ATTR_DEV_INDEX])
		return NULL;
	for_each_nldev_device(adapter, call)
		if (adapter->device_index == nldev_get_u32(call, RDMA_NLDEV_ATTR_DEV_INDEX))
			return adapter;
	return NULL;
}

const struct port *nldev_port(const struct nldev_call *call)
{
	const struct node *adapter = nldev_device(call);
	u32 num = nldev_get_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX);

	return adapter && num && num <= adapter->num_ports ? node_port(adapter, num) : NULL;
}

bool nldev_is_admin(const struct nldev_call *call)
{
	return pid_is_capable(call->peer->pid, CAP_NET_ADMIN);
}

size_t nldev_room(const struct nldev_call *call)
{
	return call->reply_err ? 0 : NLDEV_DATAGRAM_BYTES - call->reply->size;
}

void nldev_append(struct nldev_call *call, const void *data, size_t size)
{
	struct nldev_datagram *reply = call->reply;

	if (!call->reply_err && NLMSG_ALIGN(size) > nldev_room(call))
		call->reply_err = -EMSGSIZE;
	if (call->reply_err)
		return;
	memcpy(reply->bytes + reply->size, data, size);
	reply->size += NLMSG_ALIGN(size);
	((struct nlmsghdr *)reply->bytes)->nlmsg_len = reply->size;
}

void nldev_begin_raw(struct nldev_call *call, u16 type, u16 flags)
{
	const struct nlmsghdr header = {
		.nlmsg_type = type,
		.nlmsg_flags = flags,
		.nlmsg_seq = call->request->nlmsg_seq,
		.nlmsg_pid = call->peer->port_id,
	};

	if (call->reply_err)
		return;
	call->reply = calloc(1, sizeof(*call->reply));
	if (!call->reply) {
		call->reply_err = -ENOMEM;
		return;
	}
	list_add_tail(call->replies, &call->reply->link);
	nldev_append(call, &header, sizeof(header));
}

void nldev_begin(struct nldev_call *call, u16 op, const struct node *adapter)
{
	nldev_begin_raw(call, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, op),
			call->request->nlmsg_flags & NLM_F_DUMP ? NLM_F_MULTI : 0);
	if (!adapter)
		return;
	nldev_put_u32(call, RDMA_NLDEV_ATTR_DEV_INDEX, adapter->device_index);
	nldev_put_string(call, RDMA_NLDEV_ATTR_DEV_NAME, adapter->name);
}

void nldev_put(struct nldev_call *call, u16 type, const void *value, size_t size)
{
	const struct nlattr header = { sizeof(header) + size, type };

	nldev_append(call, &header, sizeof(header));
	nldev_append(call, value, size);
}

void nldev_put_u8(struct nldev_call *call, u16 type, u8 value)
{
	nldev_put(call, type, &value, sizeof(value));
}

void nldev_put_u32(struct nldev_call *call, u16 type, u32 value)
{
	nldev_put(call, type, &value, sizeof(value));
}

void nldev_put_u64(struct nldev_call *call, u16 type, u64 value)
{
	nldev_put(call, type, &value, sizeof(value));
}

void nldev_put_string(struct nldev_call *call, u16 type, const char *value)
{
	nldev_put(call, type, value, strlen(value) + 1);
}

u32 nldev_begin_nest(struct nldev_call *call, u16 type)
{
	u32 start = call->reply_err ? 0 : call->reply->size;

	nldev_put(call, type, "", 0);
	return start;
}

void nldev_end_nest(struct nldev_call *call, u32 start)
{
	if (!call->reply_err)
		((struct nlattr *)(call->reply->bytes + start))->nla_len =
			call->reply->size - start;
}

void nldev_put_pid(struct nldev_call *call, s32 pid)
{
	if (call->peer->pid && pid_namespace(pid) == pid_namespace(call->peer->pid))
		nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_PID, pid_local(pid));
}
