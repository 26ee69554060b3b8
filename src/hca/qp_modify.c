/* A QP's attributes: modifying and querying them. */
#include "hca/qp_transitions.h"
#include "mem/access.h"
#include "net/names.h"
#include "transport/migration.h"
#include "transport/qp_error.h"
#include "uapi/uverbs/objects.h"

#include <string.h>

#define QP_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define KNOWN_ATTRS (2 * IBV_QP_DEST_QPN - 1)

static int check_transition(struct uverbs_call *cmd, const struct qp *qp, u32 mask,
			    enum ibv_qp_state from, enum ibv_qp_state to)
{
	struct transition rules = qp_transition(qp->type, from, to);
	u32 missing = rules.required & ~mask;
	u32 surplus = mask & ~(rules.required | rules.optional | IBV_QP_STATE);
	char names[192];

	if (!rules.exists)
		return refuse(cmd, -EINVAL, "bad-transition", "%s QPs cannot go from %s to %s",
			      qp_type_name(qp->type), qp_state_name(from), qp_state_name(to));
	if (missing)
		return refuse(cmd, -EINVAL, "missing-attribute",
			      "the mask lacks %s, which %s QPs need to go from %s to %s",
			      qp_attr_names(missing, names, sizeof(names)), qp_type_name(qp->type),
			      qp_state_name(from), qp_state_name(to));
	if (surplus)
		return refuse(cmd, -EINVAL, "surplus-attribute",
			      "the mask has %s, which %s QPs do not take from %s to %s",
			      qp_attr_names(surplus, names, sizeof(names)), qp_type_name(qp->type),
			      qp_state_name(from), qp_state_name(to));
	return 0;
}

static int check_path(struct uverbs_call *cmd, const struct ib_uverbs_qp_dest *path, u8 qp_port)
{
	const struct port *port = context_port(cmd, path->port_num);

	if (!port)
		return -EINVAL;
	if (port->num != qp_port)
		return refuse(cmd, -EINVAL, "bad-port",
			      "the address is for port %u, but the QP is on port %u", port->num,
			      qp_port);
	if (path->is_global &&
	    (path->sgid_index >= PORT_GUIDS || !port_gid(port, path->sgid_index).guid))
		return refuse(cmd, path->sgid_index < PORT_GUIDS ? -ENODATA : -EINVAL,
			      "bad-attribute", "sgid_index is %u, but %s has no such GID",
			      path->sgid_index, port_name(port).text);
	return 0;
}

static int check_ranges(struct uverbs_call *cmd, const struct ib_uverbs_modify_qp *in)
{
	const struct {
		u32 attr;
		const char *name;
		u32 value, least, most;
	} ranges[] = {
		{ IBV_QP_PKEY_INDEX, "pkey_index", in->pkey_index, 0, PORT_PKEYS - 1 },
		{ IBV_QP_ALT_PATH, "alt_pkey_index", in->alt_pkey_index, 0, PORT_PKEYS - 1 },
		{ IBV_QP_PATH_MTU, "path_mtu", in->path_mtu, IBV_MTU_256, IBV_MTU_4096 },
		{ IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", in->max_rd_atomic, 0, MAX_RD_ATOMIC },
		{ IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", in->max_dest_rd_atomic, 0,
		  MAX_RD_ATOMIC },
		{ IBV_QP_PATH_MIG_STATE, "path_mig_state", in->path_mig_state, IBV_MIG_MIGRATED,
		  IBV_MIG_ARMED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (in->attr_mask & ranges[i].attr &&
		    (ranges[i].value < ranges[i].least || ranges[i].value > ranges[i].most))
			return refuse(cmd, -EINVAL, "bad-attribute",
				      "%s is %u, but must be from %u to %u", ranges[i].name,
				      ranges[i].value, ranges[i].least, ranges[i].most);
	return 0;
}

static int check_values(struct uverbs_call *cmd, const struct qp *qp,
			const struct ib_uverbs_modify_qp *in)
{
	u8 port = in->attr_mask & IBV_QP_PORT ? in->port_num : port_at(qp->path.port)->num;
	int err = context_port(cmd, port) ? check_ranges(cmd, in) : -EINVAL;

	if (!err && in->attr_mask & IBV_QP_AV)
		err = check_path(cmd, &in->dest, port);
	if (!err && in->attr_mask & IBV_QP_ALT_PATH)
		err = check_path(cmd, &in->alt_dest, in->alt_port_num);
	if (!err && in->attr_mask & IBV_QP_PATH_MIG_STATE &&
	    in->path_mig_state != IBV_MIG_MIGRATED && !(in->attr_mask & IBV_QP_ALT_PATH) &&
	    !qp->alt_path.port)
		return refuse(cmd, -EINVAL, "missing-attribute",
			      "a QP needs IBV_QP_ALT_PATH to be armed");
	return err;
}

static struct path decode_path(const struct ib_uverbs_qp_dest *in)
{
	struct path path = {
		.flow_label = in->flow_label & 0xfffff,
		.dlid = in->dlid,
		.sl = in->sl & 0xf,
		.path_bits = in->src_path_bits & 0x7f,
		.static_rate = in->static_rate,
		.sgid_index = in->sgid_index,
		.hop_limit = in->hop_limit,
		.traffic_class = in->traffic_class,
		.is_global = in->is_global,
	};

	memcpy(&path.dgid, in->dgid, sizeof(path.dgid));
	return path;
}

static struct ib_uverbs_qp_dest encode_path(const struct qp_path *path)
{
	const struct path *av = &path->av;
	struct ib_uverbs_qp_dest out = {
		.flow_label = av->flow_label,
		.dlid = av->dlid,
		.sgid_index = av->sgid_index,
		.hop_limit = av->hop_limit,
		.traffic_class = av->traffic_class,
		.sl = av->sl,
		.src_path_bits = av->path_bits,
		.static_rate = av->static_rate,
		.is_global = av->is_global,
		.port_num = port_at(path->port)->num,
	};

	memcpy(out.dgid, &av->dgid, sizeof(out.dgid));
	return out;
}

static void set_paths(struct qp *qp, const struct ib_uverbs_modify_qp *in)
{
	const struct node *adapter = node_at(qp->node);
	u32 mask = in->attr_mask;

	if (mask & IBV_QP_PORT)
		qp->path.port = port_id(node_port(adapter, in->port_num));
	if (mask & IBV_QP_PKEY_INDEX)
		qp->path.pkey_index = in->pkey_index;
	if (mask & IBV_QP_AV)
		qp->path.av = decode_path(&in->dest);
	if (mask & IBV_QP_TIMEOUT)
		qp->path.timeout = in->timeout & 31;
	if (mask & IBV_QP_ALT_PATH)
		qp->alt_path = (struct qp_path){ decode_path(&in->alt_dest),
						 port_id(node_port(adapter, in->alt_port_num)),
						 in->alt_pkey_index, in->alt_timeout & 31 };
	if (mask & IBV_QP_PATH_MIG_STATE &&
	    (in->path_mig_state != IBV_MIG_MIGRATED || !migration_switch(qp)))
		store_release(&qp->migration, in->path_mig_state);
}

/* Values are cut to the width of the adapter's fields, which hold the depths as logarithms. */
static void set_attributes(struct qp *qp, const struct ib_uverbs_modify_qp *in)
{
	u32 mask = in->attr_mask;

	set_paths(qp, in);
	if (mask & IBV_QP_ACCESS_FLAGS)
		qp->access = in->qp_access_flags & QP_ACCESS;
	if (mask & IBV_QP_QKEY)
		qp->qkey = in->qkey;
	if (mask & IBV_QP_PATH_MTU)
		qp->mtu = in->path_mtu;
	if (mask & IBV_QP_DEST_QPN)
		qp->dest_qpn = in->dest_qp_num & IB_QPN_MASK;
	if (mask & IBV_QP_RQ_PSN)
		store_release(&qp->rq_psn,
			      (u64)qp->reset_generation << 32 | (in->rq_psn & IB_PSN_MASK));
	if (mask & IBV_QP_SQ_PSN)
		qp->sq_psn = in->sq_psn & IB_PSN_MASK;
	if (mask & IBV_QP_RETRY_CNT)
		qp->retry_count = in->retry_cnt & 7;
	if (mask & IBV_QP_RNR_RETRY)
		qp->rnr_retry = in->rnr_retry & 7;
	if (mask & IBV_QP_MIN_RNR_TIMER)
		qp->min_rnr_timer = in->min_rnr_timer & 31;
	if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
		qp->max_rd_atomic = round_up_power_of_2(in->max_rd_atomic);
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		qp->max_dest_rd_atomic =
			in->max_dest_rd_atomic ? round_up_power_of_2(in->max_dest_rd_atomic) : 0;
	if (qp->type == QP_DCT)
		qp->max_dest_rd_atomic = MAX_RD_ATOMIC;
	__atomic_fetch_add(&qp->attr_generation, 1, __ATOMIC_RELEASE);
}

/* libmlx5 zeroes the doorbell record too, but only after the QP could be in use again. */
static int reset(struct uverbs_call *cmd, struct uqp *uqp)
{
	struct thread_slot *thread = section_enter();
	struct qp *qp = uqp->qp;
	u32 zeros[2] = {};

	if (!lock_try(thread, &qp->rq.lock, RANK_RQ)) {
		section_leave(thread);
		return -ERESTART;
	}
	exchange(&qp->state, IBV_QPS_RESET);
	if (qp->rq.doorbell)
		memory_access(thread, qp->owner, qp->rq.doorbell, zeros, sizeof(zeros), OUTWARD);
	qp->rq.posted = qp->rq.posted_seen = qp->rq.taken = qp->rq.copied = 0;
	qp->access = qp->msn = qp->established = qp->draining = 0;
	qp->migration = IBV_MIG_MIGRATED;
	qp->alt_path = (struct qp_path){};
	store_release(&qp->reset_generation, qp->reset_generation + 1);
	store_release(&qp->rq_psn, (u64)qp->reset_generation << 32);
	lock_release(&qp->rq.lock);
	section_leave(thread);
	return 0;
}

/* The data path can fail the QP at any moment, and then the command fails as on hardware. */
static int enter_state(struct uverbs_call *cmd, struct uqp *uqp,
		       const struct ib_uverbs_modify_qp *in, enum ibv_qp_state from,
		       enum ibv_qp_state to)
{
	struct qp *qp = uqp->qp;

	if (to == IBV_QPS_RESET)
		return reset(cmd, uqp);
	if (to == IBV_QPS_ERR) {
		qp_fail(qp, NO_EVENT);
		return 0;
	}
	if (to == IBV_QPS_SQD && from == IBV_QPS_RTS) {
		qp->notify_drained =
			in->attr_mask & IBV_QP_EN_SQD_ASYNC_NOTIFY && in->en_sqd_async_notify;
		qp->draining = qp->sq_wqebbs;
	}
	set_attributes(qp, in);
	return compare_exchange(&qp->state, from, to) ? 0 : -EINVAL;
}

/* Programs give both halves of XRC the masks of RC, and Linux drops what a half has no use for. */
static u32 ignored_attrs(enum qp_type type)
{
	if (type == QP_XRC_INI)
		return IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	return type == QP_XRC_TGT ? IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY :
				    0;
}

static int modify(struct uverbs_call *cmd, const struct ib_uverbs_modify_qp *given)
{
	struct ib_uverbs_modify_qp copy = *given, *in = &copy;
	struct uqp *uqp = uobject_get(cmd, UOBJECT_QP, in->qp_handle);
	struct mlx5_ib_modify_qp_resp *response = cmd->driver_out;
	enum ibv_qp_state from, to;
	int err;

	if (!uqp)
		return -EINVAL;
	if (in->attr_mask & ~KNOWN_ATTRS)
		return -EOPNOTSUPP;
	in->attr_mask &= ~ignored_attrs(uqp->qp->type);
	cmd->call->qpn = uqp->qp->number;
	from = qp_state(uqp->qp);
	to = in->attr_mask & IBV_QP_STATE ? in->qp_state : from;
	if (in->attr_mask & IBV_QP_CUR_STATE && in->cur_qp_state != from)
		return refuse(cmd, -EINVAL, "bad-transition",
			      "cur_qp_state says %s, but the QP is in %s",
			      qp_state_name(in->cur_qp_state), qp_state_name(from));
	if (from == IBV_QPS_SQD && to != IBV_QPS_ERR && to != IBV_QPS_RESET && uqp->qp->draining)
		return refuse(cmd, -EINVAL, "bad-transition", "the send queue has not drained yet");

	err = check_transition(cmd, uqp->qp, in->attr_mask, from, to) ?:
		      check_values(cmd, uqp->qp, in);
	err = err ?: enter_state(cmd, uqp, in, from, to);
	if (err)
		return err;

	if (to == IBV_QPS_RESET || to == IBV_QPS_ERR) {
		uqp_cancel_completions(uqp);
		call_add_effect(cmd->call,
				(struct effect){ .kind = EFFECT_REVOKE, .value = uqp->qp->owner });
	}
	call_add_effect(cmd->call,
			(struct effect){ .kind = EFFECT_QP_MODIFIED, .handle = in->qp_handle });
	response->response_length = min(sizeof(*response), cmd->driver_out_size);
	response->dctn = uqp->qp->type == QP_DCT ? uqp->qp->number : 0;
	return 0;
}

static int modify_qp(struct uverbs_call *cmd)
{
	return modify(cmd, cmd->in);
}
WRITE_COMMAND(IB_USER_VERBS_CMD_MODIFY_QP, "ibv_modify_qp", modify_qp,
	      sizeof(struct ib_uverbs_modify_qp), 0);

static int modify_qp_ex(struct uverbs_call *cmd)
{
	struct ib_uverbs_ex_modify_qp_resp *response = cmd->out;

	response->response_length = sizeof(*response);
	return modify(cmd, cmd->in);
}
WRITE_COMMAND(EXTENDED(IB_USER_VERBS_EX_CMD_MODIFY_QP), "ibv_modify_qp", modify_qp_ex,
	      sizeof(struct ib_uverbs_modify_qp), 0);

static int query_qp(struct uverbs_call *cmd)
{
	const struct ib_uverbs_query_qp *request = cmd->in;
	const struct uqp *uqp = uobject_get(cmd, UOBJECT_QP, request->qp_handle);
	const struct qp *qp = uqp ? uqp->qp : NULL;

	if (!qp)
		return -EINVAL;
	*(struct ib_uverbs_query_qp_resp *)cmd->out = (struct ib_uverbs_query_qp_resp){
		.dest = encode_path(&qp->path),
		.alt_dest = encode_path(&qp->alt_path),
		.max_send_wr = uqp->cap.max_send_wr,
		.max_send_sge = uqp->cap.max_send_sge,
		.max_inline_data = uqp->cap.max_inline_data,
		.max_recv_wr = qp->rq.entries,
		.max_recv_sge = qp->rq.entries ? BIT(qp->rq.stride_shift - SEGMENT_SHIFT) -
							 qp->rq.has_signature :
						 0,
		.qkey = qp->qkey,
		.rq_psn = qp->rq_psn & IB_PSN_MASK,
		.sq_psn = qp->sq_psn,
		.dest_qp_num = qp->dest_qpn,
		.qp_access_flags = qp->access,
		.pkey_index = qp->path.pkey_index,
		.alt_pkey_index = qp->alt_path.pkey_index,
		.qp_state = qp_state(qp),
		.cur_qp_state = qp_state(qp),
		.path_mtu = qp->type == QP_UD ? port_at(qp->path.port)->mtu : qp->mtu,
		.path_mig_state = qp->migration,
		.sq_draining = !!qp->draining,
		.max_rd_atomic = qp->max_rd_atomic,
		.max_dest_rd_atomic = qp->max_dest_rd_atomic,
		.min_rnr_timer = qp->min_rnr_timer,
		.port_num = port_at(qp->path.port)->num,
		.timeout = qp->path.timeout,
		.retry_cnt = qp->retry_count,
		.rnr_retry = qp->rnr_retry,
		.alt_port_num = port_at(qp->alt_path.port)->num,
		.alt_timeout = qp->alt_path.timeout,
		.sq_sig_all = uqp->signal_all,
	};
	return 0;
}
WRITE_COMMAND(IB_USER_VERBS_CMD_QUERY_QP, "ibv_query_qp", query_qp,
	      sizeof(struct ib_uverbs_query_qp), sizeof(struct ib_uverbs_query_qp_resp));
