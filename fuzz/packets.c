/*
 * Whatever arrives on UDP port 4791, the adapter stays sound, and writes only where a key allows.
 *
 * The first byte picks the service and the SRQ. Each step then makes a datagram of plausible
 * packets, and the input flips bits in it, or cuts it short. The lane has no
 * socket, so the answers are built and go nowhere.
 */
#include "verbs_commands.h"

#include "carrier/udp/receive.h"
#include "carrier/udp/transmit.h"
#include "mlx5/doorbell.h"
#include "net/eth/gid_table.h"
#include "wire/icrc.h"

#include <infiniband/mlx5dv.h>

#define FULL_ACCESS 0x1f
/* Of the four regions, the first and the last are not registered. */
#define WRITABLE 1
#define READ_ONLY 2
#define GID_INDEX 3
#define MTU 256
#define MOST_PACKETS 4
#define FLIPS 4

struct recipe {
	u8 operation, shape, size, offset;
	struct {
		u8 at, bits;
	} flips[FLIPS];
};

enum {
	SHAPE_FIRST = BIT(2),
	SHAPE_LAST = BIT(3),
	SHAPE_IMMEDIATE = BIT(4),
	SHAPE_READ_ONLY = BIT(5),
	SHAPE_DAMAGED = BIT(6),
	SHAPE_HAS_RECEIVE = BIT(7),
};

static struct lane *lane;
static struct qp *qp;
static struct srq *srq;
static u8 service;
static u32 keys[REGIONS];
static struct net_header net = { .has_grh = true, .network = NETWORK_IPV4, .hop_limit = 64 };

static void start(void)
{
	const struct in6_addr peer = ip_from_v4((struct in_addr){ htonl(0xc0000201) });

	is_ethernet = true;
	map_memory();
	start_fabric(0);
	node_at(0)->lanes = heap_alloc(sizeof(struct lanes));
	idle_heap = heap_in_use();
	lane = lanes_of(0)->lane;
	net.src.gid = gid_of_ip(&peer);
	net.dst.gid = port_gid(lane_port(lane), GID_INDEX);
}

static void create_region(int index, u8 access)
{
	do_command(IB_USER_VERBS_CMD_REG_MR, index << 6 | access);
	keys[index] = ((struct hca_mr *)pick(HCA_MR, 0))->mkey->key;
}

static void set_up(u8 choice)
{
	static const u8 types[] = { QP_RC, QP_UC, QP_UD, QP_XRC_TGT };
	static const u8 services[] = { IB_SERVICE_RC, IB_SERVICE_UC, IB_SERVICE_UD,
				       IB_SERVICE_XRC };
	enum qp_type type = types[choice % 4];
	bool has_srq = choice & BIT(2) || type == QP_XRC_TGT;

	service = services[choice % 4];
	do_command(IB_USER_VERBS_CMD_GET_CONTEXT, 0);
	do_command(IB_USER_VERBS_CMD_ALLOC_PD, 0);
	do_command(IB_USER_VERBS_CMD_OPEN_XRCD, 0);
	do_command(IB_USER_VERBS_CMD_CREATE_CQ, choice >> 7);
	create_region(WRITABLE, FULL_ACCESS);
	create_region(READ_ONLY, IBV_ACCESS_REMOTE_READ);
	if (has_srq)
		do_command(IB_USER_VERBS_CMD_CREATE_XSRQ,
			   type == QP_XRC_TGT ? IB_UVERBS_SRQT_XRC : IB_UVERBS_SRQT_BASIC);
	srq = has_srq ? ((struct hca_srq *)pick(HCA_SRQ, 0))->srq : NULL;
	do_command(IB_USER_VERBS_CMD_CREATE_QP, type | (srq && !srq->xrcd ? BIT(3) : 0));

	qp = ((struct hca_qp *)pick(HCA_QP, 0))->qp;
	qp->state = IBV_QPS_RTS;
	qp->access = FULL_ACCESS;
	qp->path.av =
		(struct path){ .dgid = net.src.gid, .sgid_index = GID_INDEX, .is_global = true };
	qp->max_dest_rd_atomic = 2;
	qp->mtu = IBV_MTU_256;
}

static void post_receive(void)
{
	const struct rq *rq = srq ? &srq->rq : &qp->rq;
	size_t index = doorbell_read_own(rq->doorbell);
	u8 *entries = rq->ring ? arena_at(rq->ring, PAGE_BYTES) : u64_to_ptr(rq->address);
	u8 *at = entries + (index % rq->entries << rq->stride_shift);
	const struct mlx5_wqe_srq_next_seg next = { .next_wqe_index = cpu_to_be16(index + 1) };
	const struct mlx5_wqe_data_seg buffer[] = {
		{ cpu_to_be32(3 * MTU), cpu_to_be32(keys[WRITABLE]),
		  cpu_to_be64(ADDRESS(memory->regions[WRITABLE + 1]) - 3UL * MTU) },
		{ .lkey = cpu_to_be32(MLX5_INVALID_LKEY) },
	};

	memcpy(rq->linked ? mempcpy(at, &next, sizeof(next)) : at, buffer, sizeof(buffer));
	*(__be32 *)u64_to_ptr(rq->doorbell) = cpu_to_be32(index + 1);
}

static u32 build_packet(u8 *at, const struct recipe *recipe, u32 index, u32 packets)
{
	int region = recipe->shape & SHAPE_READ_ONLY ? READ_ONLY : WRITABLE;
	u8 operation = recipe->operation % (OPERATION_READ_RESPONSE + 1);
	bool has_payload = operation <= OPERATION_WRITE || operation == OPERATION_READ_RESPONSE;
	struct headers hdr = {
		.service = service,
		.operation = operation,
		.first = !has_payload || (!index && recipe->shape & SHAPE_FIRST),
		.last = !has_payload || (index + 1 == packets && recipe->shape & SHAPE_LAST),
		.has_immediate = operation <= OPERATION_WRITE && recipe->shape & SHAPE_IMMEDIATE,
		.ack_request = true,
		.pkey = IB_PKEY_DEFAULT,
		.dest_qpn = qp->number,
		.psn = responder_expected_psn(&qp->responder) + index - (recipe->operation >> 6),
		.qkey = qp->qkey,
		.srqn = srq ? srq->number : 0,
		.address = ADDRESS(memory->regions[region]) + 32UL * recipe->offset,
		.rkey = keys[region],
		.length = (packets - 1) * MTU + recipe->size,
		.swap_add = 1,
	};
	u32 payload = !has_payload ? 0 : hdr.last ? recipe->size : MTU;
	u32 start = wire_put_transport(at, &hdr, payload);

	memset(at + start, 0x5a, align_up(payload, 4));
	return start + align_up(payload, 4) + IB_ICRC_BYTES;
}

static void damage(u8 *bytes, u32 length, const struct recipe *recipe)
{
	for (int i = 0; i < FLIPS; i++)
		bytes[recipe->flips[i].at * (1 + i / 2 * 4) % length] ^= recipe->flips[i].bits;
}

/* It is on the heap, at its very size, so that the sanitizer sees a read past its end. */
static void arrive(const u8 *bytes, u32 length, u32 segment)
{
	struct reception reception = { .thread = section_enter(), .lane = lane };
	u8 *copy = malloc(length);

	require(copy);
	lane->reader.word = reception.thread->id | LOCK_CLAIMED;
	udp_take_datagram(&reception, &net, memcpy(copy, bytes, length), length, segment);
	udp_send_owed_ack(&reception, false);
	transmit_flush(reception.thread);
	section_leave(reception.thread);
	free(copy);
	require(!qp->wire.lock.word && !qp->rq.lock.word && !(srq && srq->rq.lock.word));
}

static void follow(const struct recipe *recipe)
{
	u32 packets = 1 + recipe->shape % MOST_PACKETS, length = 0, segment = 0;
	u8 bytes[MOST_PACKETS * 2 * MTU] __attribute__((aligned(8))) = {};

	if (recipe->shape & SHAPE_HAS_RECEIVE)
		post_receive();
	for (u32 i = 0; i < packets; i++) {
		length += build_packet(bytes + length, recipe, i, packets);
		segment = segment ?: length;
	}
	require(length && segment);
	damage(bytes, length, recipe);
	for (u32 at = 0; at < length && length - at >= IB_BTH_BYTES + IB_ICRC_BYTES; at += segment)
		icrc_set(&net, recipe->offset, bytes + at, min(segment, length - at));
	if (recipe->shape & SHAPE_DAMAGED)
		arrive(bytes, 1 + recipe->size % length, recipe->offset);
	else
		arrive(bytes, length, segment);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const u8 zeros[REGION_BYTES];
	struct recipe recipe;

	if (!memory)
		start();
	if (!size)
		return 0;
	open_device();
	set_up(*data);
	for (size_t at = 1; at + sizeof(recipe) <= size; at += sizeof(recipe))
		follow(memcpy(&recipe, data + at, sizeof(recipe)));
	for (int i = 0; i < REGIONS; i++)
		require(i == WRITABLE || !memcmp(memory->regions[i], zeros, REGION_BYTES));
	close_device();
	return 0;
}
