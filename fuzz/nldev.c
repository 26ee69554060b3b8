/*
 * Any datagram of RDMA netlink, to an adapter that has an object of each kind, gets only replies
 * that are whole messages.
 *
 * The input is one datagram as it stands, and then steps that flip bits in plausible requests.
 */
#include "verbs_commands.h"

#include "cma/cma.h"
#include "uapi/nldev/message.h"

static void make_objects(void)
{
	open_device();
	do_command(IB_USER_VERBS_CMD_GET_CONTEXT, 0);
	do_command(IB_USER_VERBS_CMD_ALLOC_PD, 0);
	do_command(IB_USER_VERBS_CMD_REG_MR, 0);
	do_command(IB_USER_VERBS_CMD_CREATE_CQ, 0);
	do_command(IB_USER_VERBS_CMD_CREATE_XSRQ, IB_UVERBS_SRQT_BASIC);
	do_command(IB_USER_VERBS_CMD_CREATE_QP, QP_RC | BIT(3));
	do_command(IB_USER_VERBS_CMD_MODIFY_QP, IBV_QPS_INIT);
	do_command(IB_USER_VERBS_CMD_CREATE_QP, QP_UD);
}

static void check_reply(const struct nldev_datagram *reply)
{
	const struct nlmsghdr *header = (const void *)reply->bytes;
	size_t at = NLMSG_HDRLEN;

	require(reply->size >= at && header->nlmsg_len == reply->size);
	if (header->nlmsg_type < NLMSG_MIN_TYPE)
		return;
	while (at < reply->size) {
		const struct nlattr *attr = (const void *)(reply->bytes + at);

		require(attr->nla_len >= sizeof(*attr));
		at += NLA_ALIGN(attr->nla_len);
	}
	require(at == reply->size);
}

static void receive(const void *data, size_t size)
{
	const struct nldev_peer peer = { .pid = getpid() };
	LIST(replies);

	nldev_receive(&peer, data, size, &replies);
	list_for_each_safe(struct nldev_datagram, reply, &replies, link) {
		check_reply(reply);
		free(reply);
	}
}

struct drafted {
	struct nlattr header;
	union {
		u32 number;
		char text[8];
	};
};

static struct drafted number(u16 type, u32 value)
{
	return (struct drafted){ { sizeof(struct drafted), type }, .number = value };
}

static struct drafted chardev_type(u8 action)
{
	static const char *const types[] = { "uverbs", "umad", "issm", "rdma_cm" };
	struct drafted attr = number(RDMA_NLDEV_ATTR_CHARDEV_TYPE, 0);

	stpcpy(attr.text, types[action >> 6]);
	return attr;
}

static void take_step(const struct step *step, const u8 *bits)
{
	const struct hca_qp *hqp = pick(HCA_QP, step->choice);
	const struct drafted choices[] = {
		number(RDMA_NLDEV_ATTR_PORT_INDEX, 1),
		number(RDMA_NLDEV_ATTR_RES_LQPN, hqp ? hqp->qp->number : 0),
		number(RDMA_NLDEV_ATTR_RES_PDN, pick_handle(HCA_PD, 0)),
		number(RDMA_NLDEV_ATTR_RES_MRN, pick_handle(HCA_MR, 0)),
		number(RDMA_NLDEV_ATTR_STAT_RES, RDMA_NLDEV_ATTR_RES_QP),
		number(RDMA_NLDEV_ATTR_STAT_RES, RDMA_NLDEV_ATTR_RES_MR),
		number(RDMA_NLDEV_ATTR_STAT_MODE, 0),
		chardev_type(step->action),
	};
	struct {
		struct nlmsghdr header;
		struct drafted attrs[1 + ARRAY_SIZE(choices)];
	} request = {
		.header.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, step->action % 32),
		.header.nlmsg_flags = NLM_F_REQUEST | (step->action & BIT(5) ? NLM_F_DUMP : 0),
		.attrs[0] = number(RDMA_NLDEV_ATTR_DEV_INDEX, 0),
	};
	size_t count = 1, size;

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
		if (step->choice & BIT(i))
			request.attrs[count++] = choices[i];
	size = request.header.nlmsg_len = NLMSG_LENGTH(count * sizeof(struct drafted));
	flip(&request, size, step, bits);
	receive(&request, size);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const u8 *end = data + size, *bits;
	struct step step;

	if (!memory) {
		struct cause why;

		map_memory();
		start_fabric(0);
		require(!cma_listen(cma_create(0, getpid(), RDMA_PS_TCP, IBV_QPT_RC), &why));
	}
	make_objects();
	receive(data, size);
	while ((bits = next_step(&data, end, &step)))
		take_step(&step, bits);
	close_device();
	return 0;
}
