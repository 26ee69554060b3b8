/* QPs and CQs that are made by DevX on a side's context, and WQEs that the test writes itself. */
#pragma once

#include "side.h"

#include "uapi/devx/ifc.h"

#include <infiniband/mlx5dv.h>

#define DEVX_LOG_ENTRIES 6
#define DEVX_ENTRIES (1 << DEVX_LOG_ENTRIES)

struct command {
	u32 in[1024], out[1100];
};

/* Clears it, and returns where the input has the context @body. */
u8 *command_begin(struct command *command, u16 opcode, u32 number, struct field body);

struct object {
	struct mlx5dv_devx_obj *handle;
	u32 number;
};

/* Its handle is NULL if that fails. */
struct object command_try_create(struct command *command, const struct side *side);
struct object command_create(struct command *command, const struct side *side);
/* Returns the status. */
u8 command_modify(struct command *command, struct object object);
/* Returns the context @body of the answer. */
const u8 *command_query(struct command *command, struct object object, u16 opcode,
			struct field body);
void object_destroy(struct object *object);

u32 side_pdn(const struct side *side);

/* A umem with room for one of each queue. The CQ comes last, so that it can be moved on. */
struct devx_memory {
	u8 rmp[DEVX_ENTRIES][64];
	struct mlx5_wqe_data_seg rq[DEVX_ENTRIES];
	u8 sq[DEVX_ENTRIES][MLX5_SEND_WQE_BB];
	__be32 cq_record[2], qp_record[2], rmp_record[2];
	u8 cq[2 * 4096] __attribute__((aligned(4096)));
};

struct devx_side {
	struct side *side;
	struct devx_memory *memory;
	struct mlx5dv_devx_umem *umem;
	struct mlx5dv_devx_uar *uar;
	struct object cq, qp, rmp;
	u32 cq_offset; /* in memory->cq. A test may set it before it makes the CQ */
	u16 posted, received;
	u32 polled;
};

void devx_open(struct devx_side *devx, struct side *side);
void devx_close(struct devx_side *devx);

/* These leave a good command in @command, for the test to change or to give. */
u8 *draft_cq(struct command *command, struct devx_side *devx);
u8 *draft_qp(struct command *command, const struct devx_side *devx, enum qpc_st type);
u8 *draft_rmp(struct command *command, struct devx_side *devx, bool is_cyclic);
u8 *draft_transition(struct command *command, const struct devx_side *devx, u16 opcode,
		     struct contact peer);

/* Opens it, with a CQ and an RC QP that is connected to @peer's QP of verbs. */
void devx_open_connected(struct devx_side *devx, struct side *side, struct side *peer);
void devx_connect(struct devx_side *devx, struct contact peer);
struct contact devx_contact(const struct devx_side *devx);

/* A signalled WQE of @size bytes after its control segment. Only devx_ring() makes it count. */
void devx_post(struct devx_side *devx, u8 opcode, u8 opmod, u32 immediate, const void *segments,
	       size_t size);
void devx_ring(struct devx_side *devx);
void devx_post_receive(struct devx_side *devx, size_t offset, u32 length);
void devx_arm(struct devx_side *devx);

/* The next completion, or NULL. */
const struct mlx5_cqe64 *devx_poll(struct devx_side *devx);
/* Waits for one that has this opcode. */
const struct mlx5_cqe64 *devx_expect(struct devx_side *devx, u8 opcode);
void devx_expect_error(struct devx_side *devx, u8 syndrome);

struct mlx5_wqe_raddr_seg remote_segment(const void *address, u32 rkey);
struct mlx5_wqe_data_seg data_segment(const void *address, u32 length, u32 lkey);
