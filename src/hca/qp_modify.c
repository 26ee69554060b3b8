/* Changing a QP's attributes and its state. */
#include "hca/ah.h"
#include "hca/process.h"
#include "hca/qp_transitions.h"
#include "hca/queue.h"
#include "mem/access.h"
#include "net/eth/gid_table.h"
#include "transport/migration.h"
#include "transport/qp_error.h"
#include "wire/roce.h"

#include <linux/capability.h>
#include <string.h>

#define QP_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

#define CONTROLLED_QKEY BIT(31)

static int check_transition(struct hca_cmd *cmd, const struct qp *qp, u32 mask,
			    enum ibv_qp_state from, enum ibv_qp_state to)
{
	struct transition rules = qp_transition(qp->type, from, to);
	bool is_dc = qp->type == QP_DCI || qp->type == QP_DCT;
	u32 missing = (rules.required | (is_dc ? IBV_QP_STATE : 0)) & ~mask;
	u32 surplus = mask & ~(rules.required | rules.optional | IBV_QP_STATE);
	char names[192];

	if (to == IBV_QPS_SQD)
		return hca_refuse(
			cmd, -EINVAL, "bad-transition",
			"the mlx5 driver cannot move a QP to SQD: to drain it, wait for the completion of a signalled request");
	if (!rules.exists)
		return hca_refuse(cmd, -EINVAL, "bad-transition", "%s QPs cannot go from %s to %s",
				  qp_type_name(qp->type), qp_state_name(from), qp_state_name(to));
	if (missing)
		return hca_refuse(cmd, -EINVAL, "missing-attribute",
				  "the mask lacks %s, which %s QPs need to go from %s to %s",
				  qp_attr_names(missing, names, sizeof(names)),
				  qp_type_name(qp->type), qp_state_name(from), qp_state_name(to));
	if (surplus)
		return hca_refuse(cmd, -EINVAL, "surplus-attribute",
				  "the mask has %s, which %s QPs do not take from %s to %s",
				  qp_attr_names(surplus, names, sizeof(names)),
				  qp_type_name(qp->type), qp_state_name(from), qp_state_name(to));
	return 0;
}

static int decode_path(struct hca_cmd *cmd, const struct ibv_ah_attr *attr, u8 qp_port,
		       struct path *av)
{
	if (!hca_port(cmd, attr->port_num))
		return -EINVAL;
	if (attr->port_num != qp_port)
		return hca_refuse(cmd, -EINVAL, "bad-port",
				  "the address is for port %u, but the QP is on port %u",
				  attr->port_num, qp_port);
	return hca_decode_av(cmd, attr, av);
}

/* Linux resolves the address of a connected QP alone: the others' requests bring their own. */
static int resolve_path(struct hca_cmd *cmd, const struct qp *qp, const struct ibv_qp_attr *attr,
			struct path *av)
{
	const struct port *port = hca_port(cmd, attr->ah_attr.port_num);

	if (!port_is_ethernet(port) || qp->type == QP_DCI || qp->type == QP_DCT)
		return 0;
	av->udp_sport = roce_udp_sport(
		av->flow_label ?: roce_flow_label(qp->number, attr->dest_qp_num & IB_QPN_MASK));
	return hca_resolve_av(cmd, port, av, true);
}

static int check_qkey(struct hca_cmd *cmd, u32 qkey)
{
	if (!(qkey & CONTROLLED_QKEY) ||
	    hca_process_is_capable(hca_process_get(cmd->process), CAP_NET_RAW))
		return 0;
	return hca_refuse(cmd, -EPERM, "controlled-qkey",
			  "the Q_Key %#x has its top bit set, which needs CAP_NET_RAW", qkey);
}

static int check_ranges(struct hca_cmd *cmd, const struct port *port,
			const struct ibv_qp_attr *attr, u32 mask)
{
	const struct {
		u32 attr;
		const char *name;
		u32 value, least, most;
	} ranges[] = {
		{ IBV_QP_PKEY_INDEX, "pkey_index", attr->pkey_index, 0,
		  port_pkey_table_len(port) - 1 },
		{ IBV_QP_ALT_PATH, "alt_pkey_index", attr->alt_pkey_index, 0, PORT_PKEYS - 1 },
		{ IBV_QP_PATH_MTU, "path_mtu", attr->path_mtu, IBV_MTU_256, IBV_MTU_4096 },
		{ IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", attr->max_rd_atomic, 0,
		  hca_caps.max_rd_atomic },
		{ IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", attr->max_dest_rd_atomic, 0,
		  hca_caps.max_rd_atomic },
		{ IBV_QP_PATH_MIG_STATE, "path_mig_state", attr->path_mig_state, IBV_MIG_MIGRATED,
		  IBV_MIG_ARMED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (mask & ranges[i].attr &&
		    (ranges[i].value < ranges[i].least || ranges[i].value > ranges[i].most))
			return hca_refuse(cmd, -EINVAL, "bad-attribute",
					  "%s is %u, but must be from %u to %u", ranges[i].name,
					  ranges[i].value, ranges[i].least, ranges[i].most);
	return 0;
}

static int check_values(struct hca_cmd *cmd, const struct qp *qp, const struct ibv_qp_attr *attr,
			u32 mask, struct hca_qp_paths *paths)
{
	const struct port *port =
		hca_port(cmd, mask & IBV_QP_PORT ? attr->port_num : port_at(qp->path.port)->num);
	int err = port ? check_ranges(cmd, port, attr, mask) : -EINVAL;

	if (!err && mask & IBV_QP_AV)
		err = decode_path(cmd, &attr->ah_attr, port->num, &paths->av) ?:
			      resolve_path(cmd, qp, attr, &paths->av);
	if (!err && mask & IBV_QP_AV && qp->type != QP_DCT)
		err = hca_check_rate(cmd, attr->ah_attr.static_rate);
	if (!err && mask & IBV_QP_ALT_PATH && port_is_ethernet(port))
		return hca_refuse(cmd, -EINVAL, "surplus-attribute",
				  "Linux takes IBV_QP_ALT_PATH only on InfiniBand");
	if (!err && mask & IBV_QP_ALT_PATH)
		err = decode_path(cmd, &attr->alt_ah_attr, attr->alt_port_num, &paths->alt_av) ?:
			      hca_check_rate(cmd, attr->alt_ah_attr.static_rate);
	if (!err && mask & IBV_QP_PATH_MIG_STATE && attr->path_mig_state != IBV_MIG_MIGRATED &&
	    !(mask & IBV_QP_ALT_PATH) && !qp->alt_path.port)
		return hca_refuse(cmd, -EINVAL, "missing-attribute",
				  "a QP needs IBV_QP_ALT_PATH to be armed");
	return err;
}

static void set_paths(struct qp *qp, const struct ibv_qp_attr *attr, u32 mask,
		      const struct hca_qp_paths *paths)
{
	const struct node *adapter = node_at(qp->node);

	if (mask & IBV_QP_PORT)
		qp->path.port = port_id(node_port(adapter, attr->port_num));
	if (mask & IBV_QP_PKEY_INDEX)
		qp->path.pkey_index = attr->pkey_index;
	if (mask & IBV_QP_AV) {
		qp->path.av = paths->av;
		gid_hold(&qp->source, port_at(qp->path.port), paths->av.sgid_index);
	}
	if (mask & IBV_QP_TIMEOUT)
		qp->path.timeout = attr->timeout & 31;
	if (mask & IBV_QP_ALT_PATH)
		qp->alt_path = (struct qp_path){ paths->alt_av,
						 port_id(node_port(adapter, attr->alt_port_num)),
						 attr->alt_pkey_index, attr->alt_timeout & 31 };
	if (mask & IBV_QP_PATH_MIG_STATE &&
	    (attr->path_mig_state != IBV_MIG_MIGRATED || !migration_switch(qp)))
		store_release(&qp->migration, attr->path_mig_state);
}

/* Values are cut to the width of the adapter's fields, which hold the depths as logarithms. */
static void set_attributes(struct qp *qp, const struct ibv_qp_attr *attr, u32 mask,
			   const struct hca_qp_paths *paths)
{
	set_paths(qp, attr, mask, paths);
	if (mask & IBV_QP_ACCESS_FLAGS)
		qp->access = attr->qp_access_flags & QP_ACCESS;
	if (mask & IBV_QP_QKEY)
		qp->qkey = attr->qkey;
	if (mask & IBV_QP_PATH_MTU)
		qp->mtu = attr->path_mtu;
	if (mask & IBV_QP_DEST_QPN)
		qp->dest_qpn = attr->dest_qp_num & IB_QPN_MASK;
	if (mask & IBV_QP_RQ_PSN)
		responder_expect_psn(&qp->responder, qp->reset_generation, attr->rq_psn);
	if (mask & IBV_QP_SQ_PSN)
		qp->sq_psn = attr->sq_psn & IB_PSN_MASK;
	if (mask & IBV_QP_RETRY_CNT)
		qp->retry_count = attr->retry_cnt & 7;
	if (mask & IBV_QP_RNR_RETRY)
		qp->rnr_retry = attr->rnr_retry & 7;
	if (mask & IBV_QP_MIN_RNR_TIMER)
		qp->min_rnr_timer = attr->min_rnr_timer & 31;
	if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
		qp->max_rd_atomic = round_up_power_of_2(attr->max_rd_atomic);
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		qp->max_dest_rd_atomic = attr->max_dest_rd_atomic ?
						 round_up_power_of_2(attr->max_dest_rd_atomic) :
						 0;
	if (qp->type == QP_DCT)
		qp->max_dest_rd_atomic = hca_caps.max_rd_atomic;
	__atomic_fetch_add(&qp->attr_generation, 1, __ATOMIC_RELEASE);
}

/* libmlx5 zeroes the doorbell record too, but only after the QP could be in use again. */
static int reset(struct hca_qp *hqp)
{
	struct thread_slot *thread = section_enter();
	struct qp *qp = hqp->qp;
	u32 zeros[2] = {};

	if (!lock_try(thread, &qp->rq.lock, RANK_RQ)) {
		section_leave(thread);
		return -ERESTART;
	}
	exchange(&qp->state, IBV_QPS_RESET);
	if (qp->rq.doorbell)
		memory_access(thread, qp->owner, qp->rq.doorbell, zeros, sizeof(zeros), OUTWARD);
	qp->rq.posted = qp->rq.posted_seen = qp->rq.taken = qp->rq.copied = 0;
	qp->access = qp->owes_last_wqe_event = 0;
	qp->migration = IBV_MIG_MIGRATED;
	qp->alt_path = (struct qp_path){};
	qp->max_message = hca_caps.max_msg_sz;
	qp->masked_atomic_sizes = hca_caps.masked_atomic_sizes;
	qp->wire.locked_since = 0;
	store_release(&qp->reset_generation, qp->reset_generation + 1);
	__atomic_fetch_add(&qp->attr_generation, 1, __ATOMIC_RELEASE);
	responder_reset(&qp->responder, qp->reset_generation);
	lock_release(&qp->rq.lock);
	section_leave(thread);
	return 0;
}

static int refuse_stale_state(struct hca_cmd *cmd, const struct qp *qp, enum ibv_qp_state from,
			      u32 mask)
{
	const char *actual = qp_state_name(qp_state(qp));

	if (mask & IBV_QP_CUR_STATE)
		return hca_refuse(cmd, -EINVAL, "bad-transition",
				  "cur_qp_state says %s, but the QP is in %s", qp_state_name(from),
				  actual);
	return hca_refuse(
		cmd, -EINVAL, "bad-transition",
		"an error has moved the QP from %s to %s, which Linux learns only from ibv_query_qp or IBV_QP_CUR_STATE",
		qp_state_name(from), actual);
}

/* An XRC target has no owner to give back a receive that a message has half filled. */
static void fail(struct qp *qp)
{
	struct thread_slot *thread;

	qp_fail(qp, NO_EVENT);
	if (qp->type != QP_XRC_TGT)
		return;
	thread = section_enter();
	qp_abandon_reserved(thread, qp, &qp->responder.reserved, IBV_WC_WR_FLUSH_ERR);
	section_leave(thread);
}

/* The data path can fail the QP at any moment, and then the command fails as on hardware. */
static int enter_state(struct hca_cmd *cmd, struct hca_qp *hqp, const struct ibv_qp_attr *attr,
		       u32 mask, const struct hca_qp_paths *paths, enum ibv_qp_state from,
		       enum ibv_qp_state to)
{
	struct qp *qp = hqp->qp;

	if (to == IBV_QPS_RESET)
		return reset(hqp);
	if (to == IBV_QPS_ERR) {
		fail(qp);
		return 0;
	}
	if (qp_state(qp) != from)
		return refuse_stale_state(cmd, qp, from, mask);
	set_attributes(qp, attr, mask, paths);
	return compare_exchange(&qp->state, from, to) ? 0 : refuse_stale_state(cmd, qp, from, mask);
}

static void note_state(struct qp *qp, enum ibv_qp_state state)
{
	if (state == IBV_QPS_RESET)
		qp->has_been_init = qp->has_been_rts = false;
	qp->has_been_init |= state == IBV_QPS_INIT;
	qp->has_been_rts |= state == IBV_QPS_RTS;
}

/* Programs give both halves of XRC the masks of RC, and Linux drops what a half has no use for. */
static u32 ignored_attrs(enum qp_type type)
{
	if (type == QP_XRC_INI)
		return IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	return type == QP_XRC_TGT ? IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY :
				    0;
}

int hca_transition_qp(struct hca_cmd *cmd, struct hca_qp *hqp, const struct ibv_qp_attr *attr,
		      u32 mask, const struct hca_qp_paths *paths, enum ibv_qp_state from,
		      enum ibv_qp_state to)
{
	int err = enter_state(cmd, hqp, attr, mask, paths, from, to);

	if (err)
		return err;
	note_state(hqp->qp, to);
	if (to == IBV_QPS_RESET || to == IBV_QPS_ERR) {
		hca_qp_cancel_completions(hqp);
		hca_wait_for_copies(cmd, hqp->qp->owner);
	}
	hca_add_effect(cmd,
		       (struct effect){ .kind = EFFECT_QP_MODIFIED, .handle = hqp->object.handle });
	return 0;
}

int hca_modify_qp(struct hca_cmd *cmd, struct hca_qp *hqp, const struct ibv_qp_attr *attr, u32 mask)
{
	enum ibv_qp_state from, to;
	struct hca_qp_paths paths = {};
	int err;

	mask &= ~ignored_attrs(hqp->qp->type);
	cmd->qpn = hqp->qp->number;
	from = mask & IBV_QP_CUR_STATE ? attr->cur_qp_state : hqp->cached_state;
	to = mask & IBV_QP_STATE ? attr->qp_state : from;

	err = mask & IBV_QP_QKEY ? check_qkey(cmd, attr->qkey) : 0;
	err = err ?: check_transition(cmd, hqp->qp, mask, from, to);
	err = err ?: check_values(cmd, hqp->qp, attr, mask, &paths);
	err = err ?: hca_transition_qp(cmd, hqp, attr, mask, &paths, from, to);
	if (!err)
		hca_qp_cache_state(hqp, to);
	return err;
}
