/*
 * Builds a CQ and an RC QP with firmware commands alone, as NVSHMEM does, and connects the QP to
 * itself. It then does what a GPU thread would: writes WQEs, rings the doorbell, and polls a
 * collapsed CQ, with no call to any library.
 *
 *   cc -o devx_loopback devx_loopback.c -lmlx5 -libverbs
 *   ibweave run ./devx_loopback
 *
 * The offsets and widths, in bits, are those of Linux's include/linux/mlx5/mlx5_ifc.h.
 */
#include <endian.h>
#include <err.h>
#include <infiniband/mlx5dv.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOG_QUEUE_SIZE 6
#define QUEUE_SIZE (1 << LOG_QUEUE_SIZE)
#define PORT 1
#define GID_INDEX 1 /* on RoCE: the default GID, for v2 */

/* All that the adapter touches is in one umem. */
struct memory {
	unsigned char send_queue[QUEUE_SIZE][MLX5_SEND_WQE_BB];
	struct mlx5_cqe64 completions[QUEUE_SIZE];
	__be32 cq_record[2], qp_record[2];
	struct data {
		char source[32], target[32];
		uint32_t counter;
		__be32 fetched;
	} data;
};

static struct memory memory __attribute__((aligned(4096)));
static struct ibv_context *context;
static struct mlx5dv_devx_uar *uar;
static uint32_t in[0x880 / 32], out[(0x80 + 0x8000) / 32];
static uint32_t qpn, key;
static uint16_t posted;

/* A command is big-endian words, whose bits count from the top. */
static void set(unsigned int offset, unsigned int bits, uint32_t value)
{
	in[offset / 32] |= htobe32(value << (32 - bits - offset % 32));
}

static void set64(unsigned int offset, uint64_t value)
{
	set(offset, 32, value >> 32);
	set(offset + 32, 32, value);
}

static uint32_t get(unsigned int offset, unsigned int bits)
{
	return be32toh(out[offset / 32]) << offset % 32 >> (32 - bits);
}

static void begin(uint16_t opcode)
{
	memset(in, 0, sizeof(in));
	set(0, 16, opcode);
}

static void check(int failed, const char *what)
{
	if (failed)
		err(1, "%s (status %#x, syndrome %#x)", what, get(0, 8), get(0x20, 32));
}

static void query(const char *what)
{
	check(mlx5dv_devx_general_cmd(context, in, sizeof(in), out, sizeof(out)), what);
}

static struct mlx5dv_devx_obj *create(const char *what, uint32_t *number)
{
	struct mlx5dv_devx_obj *object =
		mlx5dv_devx_obj_create(context, in, sizeof(in), out, sizeof(out));

	check(!object, what);
	*number = get(0x48, 24);
	return object;
}

static struct mlx5dv_devx_obj *create_key(uint32_t pdn, uint32_t umem_id)
{
	const unsigned int mkc = 0x80;
	struct mlx5dv_devx_obj *object;

	begin(0x200);
	set(mkc + 0x11, 5, 0x1f);      /* a, rw, rr, lw, lr */
	set(mkc + 0x16, 2, 1);	       /* access_mode: MTT */
	set(mkc + 0x20, 24, 0xffffff); /* qpn: any */
	set(mkc + 0x68, 24, pdn);
	set64(mkc + 0x80, (uintptr_t)&memory.data);
	set64(mkc + 0xc0, sizeof(memory.data));
	set(0x320, 32, umem_id);
	set64(0x340, offsetof(struct memory, data));
	object = create("CREATE_MKEY", &key);
	key <<= 8;
	return object;
}

static struct mlx5dv_devx_obj *create_cq(uint32_t umem_id, uint32_t *cqn)
{
	const unsigned int cqc = 0x80;
	uint32_t eqn;

	check(mlx5dv_devx_query_eqn(context, 0, &eqn), "mlx5dv_devx_query_eqn");
	memset(memory.completions, 0xff, sizeof(memory.completions));
	begin(0x400);
	set(cqc + 0xb, 1, 1); /* cc: every completion goes in the first entry */
	set(cqc + 0xe, 1, 1); /* oi: so nobody need say how many have been read */
	set(cqc + 0x20, 32, umem_id);
	set(cqc + 0x63, 5, LOG_QUEUE_SIZE);
	set(cqc + 0x68, 24, uar->page_id);
	set(cqc + 0xa0, 32, eqn);
	set64(cqc + 0x1c0, offsetof(struct memory, cq_record));
	set64(0x280, offsetof(struct memory, completions));
	set(0x2c0, 32, umem_id);
	return create("CREATE_CQ", cqn);
}

enum {
	QPC = 0xc0,
	PATH = QPC + 0xc0
};

static struct mlx5dv_devx_obj *create_qp(uint32_t pdn, uint32_t cqn, uint32_t umem_id)
{
	begin(0x500);
	set(QPC + 0x13, 2, 3); /* pm_state: migrated. The service is 0, RC */
	set(QPC + 0x28, 24, pdn);
	set(QPC + 0x51, 4, LOG_QUEUE_SIZE);
	set(QPC + 0x68, 24, uar->page_id);
	set(QPC + 0x3e8, 24, cqn);
	set(QPC + 0x4e8, 24, cqn);
	set64(QPC + 0x500, offsetof(struct memory, qp_record));
	set(QPC + 0x565, 3, 3); /* rq_type: none */
	set(QPC + 0x720, 32, umem_id);
	set64(0x800, offsetof(struct memory, send_queue));
	set(0x840, 32, umem_id);
	return create("CREATE_QP", &qpn);
}

/* Begins INIT2RTR_QP, with the path to our own port. */
static void begin_path_to_self(void)
{
	int is_ethernet;

	begin(0x100);
	query("QUERY_HCA_CAP");
	is_ethernet = get(0x80 + 0x1b6, 2);

	begin(is_ethernet ? 0x760 : 0x762);
	if (is_ethernet)
		set(0x40, 16, GID_INDEX);
	query(is_ethernet ? "QUERY_ROCE_ADDRESS" : "QUERY_HCA_VPORT_CONTEXT");

	begin(0x503);
	if (!is_ethernet) {
		set(PATH + 0x30, 16, get(0x80 + 0x300, 16)); /* the LID */
		return;
	}
	set(PATH + 0x48, 8, GID_INDEX);
	set(PATH + 0x58, 8, 64);					     /* hop_limit */
	memcpy((char *)in + (PATH + 0x80) / 8, (char *)out + 0x80 / 8, 16);  /* the GID */
	set(PATH + 0x110, 16, 0xc000);					     /* udp_sport */
	memcpy((char *)in + (PATH + 0x130) / 8, (char *)out + 0x110 / 8, 6); /* the MAC */
}

static void modify(struct mlx5dv_devx_obj *qp, const char *what)
{
	set(0x48, 24, qpn);
	check(mlx5dv_devx_obj_modify(qp, in, sizeof(in), out, sizeof(out)), what);
}

static void connect_to_self(struct mlx5dv_devx_obj *qp)
{
	begin(0x502);
	set(PATH + 0x128, 8, PORT);
	set(QPC + 0x48c, 4, 3); /* atomic_mode: up to 8 bytes */
	set(QPC + 0x490, 3, 7); /* rre, rwe, rae */
	modify(qp, "RST2INIT_QP");

	begin_path_to_self();
	set(QPC + 0x40, 3, IBV_MTU_1024);
	set(QPC + 0x43, 5, 30); /* log_msg_max */
	set(QPC + 0xa8, 24, qpn);
	set(QPC + 0x488, 3, 4); /* log_rra_max */
	modify(qp, "INIT2RTR_QP");

	begin(0x504);
	set(PATH + 0x40, 5, 14); /* ack_timeout */
	set(QPC + 0x388, 3, 4);	 /* log_sra_max */
	set(QPC + 0x38d, 3, 7);	 /* retry_count */
	modify(qp, "RTR2RTS_QP");
}

/* Starts a signalled WQE of @segments of 16 bytes. Returns the place of its third. */
static void *begin_wqe(uint8_t opcode, uint8_t opmod, uint8_t segments, const void *remote)
{
	struct mlx5_wqe_ctrl_seg *control = (void *)memory.send_queue[posted++ % QUEUE_SIZE];
	struct mlx5_wqe_raddr_seg *address = (void *)(control + 1);

	mlx5dv_set_ctrl_seg(control, posted - 1, opcode, opmod, qpn, MLX5_WQE_CTRL_CQ_UPDATE,
			    segments, 0, 0);
	*address = (struct mlx5_wqe_raddr_seg){ .raddr = htobe64((uintptr_t)remote),
						.rkey = htobe32(key) };
	return address + 1;
}

static void put(void *remote, const void *local, uint32_t length)
{
	mlx5dv_set_data_seg(begin_wqe(MLX5_OPCODE_RDMA_WRITE, 0, 3, remote), length, key,
			    (uintptr_t)local);
}

/* An opmod of 8 makes the word 4 bytes wide. Its old value comes back big-endian. */
static void fetch_add(uint32_t *remote, uint32_t add, __be32 *fetched)
{
	__be32 *operands = begin_wqe(MLX5_OPCODE_ATOMIC_MASKED_FA, 8, 4, remote);

	operands[0] = htobe32(add);
	operands[1] = 0; /* no boundaries for the carry */
	mlx5dv_set_data_seg((void *)(operands + 4), sizeof(*fetched), key, (uintptr_t)fetched);
}

/* The record says how far the queue is filled, and the start of the last WQE rings the bell. */
static void ring_and_wait(void)
{
	const uint64_t *last = (void *)memory.send_queue[(uint16_t)(posted - 1) % QUEUE_SIZE];
	const struct mlx5_cqe64 *cqe = memory.completions;
	uint8_t opcode;

	__atomic_store_n(&memory.qp_record[MLX5_SND_DBR], htobe32(posted), __ATOMIC_SEQ_CST);
	__atomic_store_n((uint64_t *)uar->reg_addr, *last, __ATOMIC_SEQ_CST);
	while (be16toh(__atomic_load_n(&cqe->wqe_counter, __ATOMIC_ACQUIRE)) !=
	       (uint16_t)(posted - 1))
		;
	opcode = cqe->op_own >> 4;
	if (opcode != MLX5_CQE_REQ)
		errx(1, "a WQE failed with syndrome %#x",
		     ((const struct mlx5_err_cqe *)cqe)->syndrome);
}

int main(void)
{
	struct mlx5dv_context_attr attr = { .flags = MLX5DV_CONTEXT_FLAGS_DEVX };
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct mlx5dv_devx_obj *pd, *mkey, *cq, *qp;
	struct data *data = &memory.data;
	struct mlx5dv_devx_umem *umem;
	uint32_t pdn, cqn;

	context = devices && *devices ? mlx5dv_open_device(*devices, &attr) : NULL;
	if (!context)
		errx(1, "there is no adapter with DevX");
	umem = mlx5dv_devx_umem_reg(context, &memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE);
	uar = mlx5dv_devx_alloc_uar(context, MLX5DV_UAR_ALLOC_TYPE_NC);
	if (!umem || !uar)
		err(1, "cannot register the memory, or map a UAR");
	begin(0x800);
	pd = create("ALLOC_PD", &pdn);
	mkey = create_key(pdn, umem->umem_id);
	cq = create_cq(umem->umem_id, &cqn);
	qp = create_qp(pdn, cqn, umem->umem_id);
	connect_to_self(qp);

	/* A put with a signal, a thousand times. */
	for (int i = 1; i <= 1000; i++) {
		snprintf(data->source, sizeof(data->source), "message %d", i);
		put(data->target, data->source, sizeof(data->source));
		fetch_add(&data->counter, 1, &data->fetched);
		ring_and_wait();
	}
	printf("\"%s\" has arrived, and the counter went from %u to %u\n", data->target,
	       be32toh(data->fetched), data->counter);

	if (mlx5dv_devx_obj_destroy(qp) || mlx5dv_devx_obj_destroy(cq) ||
	    mlx5dv_devx_obj_destroy(mkey) || mlx5dv_devx_obj_destroy(pd) ||
	    mlx5dv_devx_umem_dereg(umem))
		err(1, "cannot clean up");
	mlx5dv_devx_free_uar(uar);
	ibv_close_device(context);
	ibv_free_device_list(devices);
	return 0;
}
