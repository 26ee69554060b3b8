/* Creating, opening and destroying QPs. */
#include "hca/qp.h"
#include "hca/process.h"
#include "mlx5/cqe.h"
#include "uapi/uverbs/uverbs.h"

#include <linux/capability.h>

#define DC_FLAGS (MLX5_QP_FLAG_TYPE_DCT | MLX5_QP_FLAG_TYPE_DCI)
#define CREATE_FLAGS (IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK | IB_UVERBS_QP_CREATE_SQ_SIG_ALL)
#define DRIVER_FLAGS                                                                               \
	(MLX5_QP_FLAG_SIGNATURE | MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_BFREG_INDEX | DC_FLAGS | \
	 MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_UAR_PAGE_INDEX | MLX5_QP_FLAG_DCI_STREAM)

static int type_of(struct uverbs_call *cmd, u32 type)
{
	const struct mlx5_ib_create_qp *driver = cmd->driver_in;

	switch (type) {
	case IB_UVERBS_QPT_RC:
		return QP_RC;
	case IB_UVERBS_QPT_UC:
		return QP_UC;
	case IB_UVERBS_QPT_UD:
		return QP_UD;
	case IB_UVERBS_QPT_XRC_INI:
		return QP_XRC_INI;
	case IB_UVERBS_QPT_XRC_TGT:
		return QP_XRC_TGT;
	case IB_UVERBS_QPT_DRIVER:
		if (is_power_of_2(driver->flags & DC_FLAGS))
			return driver->flags & MLX5_QP_FLAG_TYPE_DCI ? QP_DCI : QP_DCT;
		return -EINVAL;
	case IB_UVERBS_QPT_RAW_PACKET:
		return hca_process_is_capable(hca_process_get(cmd->hca.process), CAP_NET_RAW) ?
			       -EOPNOTSUPP :
			       -EPERM;
	default:
		return -EINVAL;
	}
}

/* As create_user_qp() and create_dct() set cs_res and cs_req. */
static void set_scatter(struct hca_qp_attr *attr, bool even_if_unsignaled)
{
	bool has_wide_cqes =
		attr->recv_cq && cqe_payload_room(attr->recv_cq->cq) == CQE_MAX_PAYLOAD;

	if (attr->type == QP_RC || attr->type == QP_UC || (attr->type == QP_DCT && has_wide_cqes))
		attr->scatter_to_cqe = CQE_MAX_PAYLOAD;
	if ((attr->type == QP_RC || attr->type == QP_DCI) &&
	    (attr->signal_all || even_if_unsignaled))
		attr->scatter_to_send_cqe = CQE_MAX_PAYLOAD;
}

static int decode_driver(struct uverbs_call *cmd, struct hca_qp_attr *attr)
{
	const struct mlx5_ib_create_qp *driver = cmd->driver_in;

	if (driver->flags & ~DRIVER_FLAGS)
		return -EINVAL;
	if (attr->type != QP_XRC_TGT &&
	    cmd->driver_in_size < offsetofend(struct mlx5_ib_create_qp, uidx))
		return -EINVAL;
	attr->address = driver->buf_addr;
	attr->doorbell = driver->db_addr;
	attr->rq_entries = driver->rq_wqe_count;
	attr->rq_stride_shift = driver->rq_wqe_shift;
	attr->sq_wqebbs = driver->sq_wqe_count;
	attr->uar = driver->flags & MLX5_QP_FLAG_UAR_PAGE_INDEX ? driver->bfreg_index : 0;
	attr->user_index = driver->uidx;
	attr->dc_key = driver->access_key;
	if (driver->flags & MLX5_QP_FLAG_SCATTER_CQE)
		set_scatter(attr, driver->flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE);
	attr->has_signature = driver->flags & MLX5_QP_FLAG_SIGNATURE;
	return 0;
}

/* A DCT takes no flags. By ioctl(), nor does any QP that is connected. */
static int check_flags(struct uverbs_call *cmd, enum qp_type type, u32 flags)
{
	bool takes_flags = type == QP_UD || type == QP_DCI || (type != QP_DCT && cmd->in_size);

	if (flags & ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL && !takes_flags)
		return refuse(cmd, -EINVAL, "bad-attribute", "%s QPs take no create_flags",
			      qp_type_name(type));
	return flags & ~CREATE_FLAGS ? -EOPNOTSUPP : 0;
}

/* Adds the type, the flags and the driver's part to @attr. */
static int create(struct uverbs_call *cmd, struct hca_qp_attr *attr, u32 uverbs_type, u32 flags,
		  struct ib_uverbs_create_qp_resp *response)
{
	const struct ibv_qp_cap *cap = &attr->cap;
	int type = type_of(cmd, uverbs_type), err;
	struct hca_qp *hqp;

	if (type < 0)
		return type;
	err = check_flags(cmd, type, flags);
	if (err)
		return err;
	attr->type = type;
	attr->signal_all = flags & IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
	attr->block_loopback = flags & IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	err = decode_driver(cmd, attr) ?: hca_create_qp(&cmd->hca, attr, &hqp);
	if (err)
		return err;

	*response = (struct ib_uverbs_create_qp_resp){
		.qp_handle = hqp->object.handle,
		/* A DCT has no number until it is ready to receive. */
		.qpn = type == QP_DCT ? 0 : hqp->qp->number,
		.max_send_wr = cap->max_send_wr,
		.max_recv_wr = cap->max_recv_wr,
		.max_send_sge = cap->max_send_sge,
		.max_recv_sge = cap->max_recv_sge,
		.max_inline_data = cap->max_inline_data,
	};
	return 0;
}

/* The plain request is the start of the extended one, after the address of its response. */
static int create_from(struct uverbs_call *cmd, const struct ib_uverbs_ex_create_qp *in, u32 flags,
		       struct ib_uverbs_create_qp_resp *response)
{
	struct hca_qp_attr attr = {
		.events.user_handle = in->user_handle,
		.cap = { in->max_send_wr, in->max_recv_wr, in->max_send_sge, in->max_recv_sge,
			 in->max_inline_data },
	};

	if (in->sq_sig_all)
		flags |= IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
	if (in->qp_type == IB_UVERBS_QPT_XRC_TGT) {
		attr.xrcd = uobject_get(cmd, HCA_XRCD, in->pd_handle);
		return create(cmd, &attr, in->qp_type, flags, response);
	}
	attr.pd = uobject_get(cmd, HCA_PD, in->pd_handle);
	attr.send_cq = uobject_get(cmd, HCA_CQ, in->send_cq_handle);
	if (in->qp_type != IB_UVERBS_QPT_XRC_INI)
		attr.recv_cq = uobject_get(cmd, HCA_CQ, in->recv_cq_handle);
	if (in->is_srq && in->qp_type != IB_UVERBS_QPT_XRC_INI)
		attr.srq = uobject_get(cmd, HCA_SRQ, in->srq_handle);
	return cmd->fault ?: create(cmd, &attr, in->qp_type, flags, response);
}

static int create_qp_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_create_qp *in = cmd->in;

	return create_from(cmd, (const void *)&in->user_handle, 0, cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_CREATE_QP, "ibv_create_qp", create_qp_by_write,
	      sizeof(struct ib_uverbs_create_qp), sizeof(struct ib_uverbs_create_qp_resp));

static int create_qp_ex(struct uverbs_call *cmd)
{
	const struct ib_uverbs_ex_create_qp *in = cmd->in;
	struct ib_uverbs_ex_create_qp_resp *response = cmd->out;

	response->response_length = sizeof(*response);
	if (in->comp_mask & ~IB_UVERBS_CREATE_QP_SUP_COMP_MASK || in->reserved ||
	    in->create_flags & IB_UVERBS_QP_CREATE_SQ_SIG_ALL)
		return -EINVAL;
	return in->comp_mask ? -EOPNOTSUPP :
			       create_from(cmd, in, in->create_flags, &response->base);
}
WRITE_COMMAND(EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_QP), "ibv_create_qp", create_qp_ex,
	      offsetofend(struct ib_uverbs_ex_create_qp, comp_mask),
	      sizeof(struct ib_uverbs_ex_create_qp_resp));

static int create_qp(struct uverbs_call *cmd)
{
	struct hca_qp_attr attr = {
		.events.user_handle = attr_number(cmd, UVERBS_ATTR_CREATE_QP_USER_HANDLE),
		.pd = attr_object(cmd, UVERBS_ATTR_CREATE_QP_PD_HANDLE),
		.send_cq = attr_object(cmd, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE),
		.recv_cq = attr_object(cmd, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE),
		.srq = attr_object(cmd, UVERBS_ATTR_CREATE_QP_SRQ_HANDLE),
		.xrcd = attr_object(cmd, UVERBS_ATTR_CREATE_QP_XRCD_HANDLE),
		.events.queue = attr_event_queue(cmd, UVERBS_ATTR_CREATE_QP_EVENT_FD),
	};
	u32 type = attr_number(cmd, UVERBS_ATTR_CREATE_QP_TYPE);
	u32 flags = attr_number(cmd, UVERBS_ATTR_CREATE_QP_FLAGS);
	struct ib_uverbs_create_qp_resp response;
	int err;

	err = attr_copy_in(cmd, UVERBS_ATTR_CREATE_QP_CAP, &attr.cap, sizeof(attr.cap));
	err = err ?: create(cmd, &attr, type, flags, &response);
	if (err)
		return err;
	attr_put(cmd, UVERBS_ATTR_CREATE_QP_RESP_CAP, &attr.cap, sizeof(attr.cap));
	attr_put_value(cmd, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, u32, response.qpn);
	return 0;
}
IOCTL_METHOD(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE, "ibv_create_qp", create_qp,
	     NEEDS(NEW, UVERBS_ATTR_CREATE_QP_HANDLE, 0),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_QP_XRCD_HANDLE, HCA_XRCD),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_QP_PD_HANDLE, HCA_PD),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_QP_SRQ_HANDLE, HCA_SRQ),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, HCA_CQ),
	     TAKES(HANDLE, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, HCA_CQ),
	     NEEDS(IN, UVERBS_ATTR_CREATE_QP_USER_HANDLE, sizeof(u64)),
	     NEEDS(IN, UVERBS_ATTR_CREATE_QP_CAP, sizeof(struct ib_uverbs_qp_cap)),
	     NEEDS(IN, UVERBS_ATTR_CREATE_QP_TYPE, sizeof(u32)),
	     TAKES(IN, UVERBS_ATTR_CREATE_QP_FLAGS, sizeof(u32)),
	     TAKES(FD, UVERBS_ATTR_CREATE_QP_EVENT_FD, 0),
	     NEEDS(OUT, UVERBS_ATTR_CREATE_QP_RESP_CAP, sizeof(struct ib_uverbs_qp_cap)),
	     NEEDS(OUT, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, sizeof(u32)));

static int open_qp(struct uverbs_call *cmd)
{
	const struct ib_uverbs_open_qp *request = cmd->in;
	struct ib_uverbs_create_qp_resp *response = cmd->out;
	struct hca_xrcd *xrcd = uobject_get(cmd, HCA_XRCD, request->pd_handle);
	struct hca_event_target events = { .user_handle = request->user_handle };
	struct hca_qp *hqp;
	int err;

	if (!xrcd || request->qp_type != IB_UVERBS_QPT_XRC_TGT)
		return -EINVAL;
	err = hca_open_qp(&cmd->hca, xrcd, request->qpn, events, &hqp);
	if (err)
		return err;
	response->qp_handle = hqp->object.handle;
	response->qpn = hqp->qp->number;
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_OPEN_QP, "ibv_open_qp", open_qp, sizeof(struct ib_uverbs_open_qp),
	      sizeof(struct ib_uverbs_create_qp_resp));

static int remove_qp(struct uverbs_call *cmd, struct hca_qp *hqp, u32 *events_read)
{
	struct hca_object was;
	int err;

	if (!hqp)
		return cmd->fault;
	was = hqp->object;
	err = hca_destroy_qp(&cmd->hca, hqp, events_read);
	if (!err)
		acks_expect(cmd, &was, *events_read, 0);
	return err;
}

static int destroy_qp_by_write(struct uverbs_call *cmd)
{
	const struct ib_uverbs_destroy_qp *request = cmd->in;

	return remove_qp(cmd, uobject_get(cmd, HCA_QP, request->qp_handle), cmd->out);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_DESTROY_QP, "ibv_destroy_qp", destroy_qp_by_write,
	      sizeof(struct ib_uverbs_destroy_qp), sizeof(struct ib_uverbs_destroy_qp_resp));

static int destroy_qp_by_ioctl(struct uverbs_call *cmd)
{
	u32 events_read = 0;
	int err = remove_qp(cmd, attr_object(cmd, UVERBS_ATTR_DESTROY_QP_HANDLE), &events_read);

	attr_put_value(cmd, UVERBS_ATTR_DESTROY_QP_RESP, u32, events_read);
	return err;
}
IOCTL_METHOD(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY, "ibv_destroy_qp", destroy_qp_by_ioctl,
	     NEEDS(HANDLE, UVERBS_ATTR_DESTROY_QP_HANDLE, HCA_QP),
	     NEEDS(OUT, UVERBS_ATTR_DESTROY_QP_RESP, sizeof(struct ib_uverbs_destroy_qp_resp)));
