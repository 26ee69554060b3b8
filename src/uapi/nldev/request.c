/* From a datagram to its commands, and their acknowledgements: Linux's rdma_nl_rcv_skb(). */
#include "uapi/nldev/message.h"

#include <stdlib.h>

DECLARE_TABLE(nldev_commands);

/* What needs CAP_NET_ADMIN, and what Linux would then say if it could not do it. */
static const struct refusal {
	u16 op;
	int err;
	const char *why;
} refusals[] = {
#define FIXED "ibweave: adapters are made, and named, when their fabric starts"
#define NO_SETS "ibweave: counters belong to a port, and none is optional"
#define NO_FIRMWARE "ibweave: there is no firmware whose records could be dumped"
	{ RDMA_NLDEV_CMD_SET, -EOPNOTSUPP, FIXED },
	{ RDMA_NLDEV_CMD_NEWLINK, -EINVAL, FIXED },
	{ RDMA_NLDEV_CMD_DELLINK, -EINVAL, FIXED },
	{ NLDEV_CMD_NEWDEV, -EOPNOTSUPP, FIXED },
	{ NLDEV_CMD_DELDEV, -EOPNOTSUPP, FIXED },
	{ RDMA_NLDEV_CMD_SYS_SET, -EOPNOTSUPP, "ibweave: the system's settings are fixed" },
	{ RDMA_NLDEV_CMD_STAT_SET, -EOPNOTSUPP, NO_SETS },
	{ RDMA_NLDEV_CMD_STAT_DEL, -EOPNOTSUPP, NO_SETS },
	{ RDMA_NLDEV_CMD_RES_QP_GET_RAW, -EOPNOTSUPP, NO_FIRMWARE },
	{ RDMA_NLDEV_CMD_RES_CQ_GET_RAW, -EOPNOTSUPP, NO_FIRMWARE },
	{ RDMA_NLDEV_CMD_RES_MR_GET_RAW, -EOPNOTSUPP, NO_FIRMWARE },
	{ NLDEV_CMD_RES_SRQ_GET_RAW, -EOPNOTSUPP, NO_FIRMWARE },
};

static const struct nldev_command *find_command(u16 type)
{
	for_each_registered(struct nldev_command, command, nldev_commands)
		if (type == RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command->op))
			return command;
	return NULL;
}

static int refuse(struct nldev_call *call)
{
	for (const struct refusal *it = refusals; it < refusals + ARRAY_SIZE(refusals); it++) {
		if (call->request->nlmsg_type != RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, it->op))
			continue;
		if (!nldev_is_admin(call))
			return -EPERM;
		call->why = it->why;
		return it->err;
	}
	return -EINVAL;
}

static int run(struct nldev_call *call, int (*handler)(struct nldev_call *call))
{
	int err = nldev_parse(call) ?: handler(call) ?: call->reply_err;

	if (err && call->reply) {
		list_del(&call->reply->link);
		free(call->reply);
	}
	call->reply_err = 0;
	return err;
}

/* An error repeats the request, unless there is no room for that. */
static void acknowledge(struct nldev_call *call, int err)
{
	const struct nlmsghdr *request = call->request;
	bool capped = !err || request->nlmsg_len > NLDEV_DATAGRAM_BYTES / 2;

	nldev_begin_raw(call, NLMSG_ERROR,
			(capped ? NLM_F_CAPPED : 0) | (call->why ? NLM_F_ACK_TLVS : 0));
	nldev_append(call, &err, sizeof(err));
	nldev_append(call, request, capped ? sizeof(*request) : request->nlmsg_len);
	if (call->why)
		nldev_put_string(call, NLMSGERR_ATTR_MSG, call->why);
}

/* Its end says how it went, and it is never acknowledged. */
static void dump(struct nldev_call *call, const struct nldev_command *command)
{
	int err = run(call, command->dump);

	nldev_begin_raw(call, NLMSG_DONE, NLM_F_MULTI);
	nldev_append(call, &err, sizeof(err));
}

static void serve(struct nldev_call *call)
{
	const struct nldev_command *command = find_command(call->request->nlmsg_type);
	u16 flags = call->request->nlmsg_flags;
	int err;

	if (!(flags & NLM_F_REQUEST) || call->request->nlmsg_type < NLMSG_MIN_TYPE) {
		err = 0;
	} else if (!command) {
		err = refuse(call);
	} else if (!(flags & NLM_F_DUMP)) {
		err = run(call, command->doit);
	} else if (!command->dump) {
		err = -EINVAL;
	} else {
		dump(call, command);
		return;
	}
	if (err || flags & NLM_F_ACK)
		acknowledge(call, err);
}

void nldev_receive(const struct nldev_peer *peer, const void *data, size_t size,
		   struct list *replies)
{
	for (size_t at = 0; at + NLMSG_HDRLEN <= size;) {
		const struct nlmsghdr *request = (const void *)((const u8 *)data + at);

		if (request->nlmsg_len < NLMSG_HDRLEN || request->nlmsg_len > size - at)
			return;
		serve(&(struct nldev_call){ .peer = peer, .request = request, .replies = replies });
		at += NLMSG_ALIGN(request->nlmsg_len);
	}
}
