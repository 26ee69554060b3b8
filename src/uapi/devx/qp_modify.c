/*
 * A QP's transitions. Each has its own command, which reads the fields that the transition needs,
 * and those of its optional ones that opt_param_mask names. It ignores all the rest.
 */
#include "uapi/devx/qp.h"
#include "wire/roce.h"

#define OPTPAR_RIGHTS (OPTPAR_RRE | OPTPAR_RWE | OPTPAR_RAE)
#define OPTPAR_RUNNING (OPTPAR_RIGHTS | OPTPAR_Q_KEY | OPTPAR_RNR_TIMEOUT)
#define OPTPAR_MIGRATION (OPTPAR_ALT_ADDR_PATH | OPTPAR_PM_STATE)
#define OPTPAR_INIT (OPTPAR_RIGHTS | OPTPAR_Q_KEY | OPTPAR_PKEY_INDEX | OPTPAR_PRI_PORT)

#define OPTPAR_32_UDP_SPORT BIT(2)

FIELD(rts2rts_qp_in, opt_param_mask_95_32, 0x840, 64);

struct change {
	struct devx_cmd *cmd;
	struct qp *qp;
	const u8 *qpc, *ads;
	const struct port *port;

	struct ibv_qp_attr attr;
	u32 mask;
	struct hca_qp_paths paths;
	u32 max_message;
	u8 masked_atomic_sizes;
};

static void decode_rights(struct change *change, u32 params)
{
	struct rights rights = rights_decode(change->cmd, change->qpc, &qpc_rights);
	u32 changed = (params & OPTPAR_RRE ? IBV_ACCESS_REMOTE_READ : 0) |
		      (params & OPTPAR_RWE ? IBV_ACCESS_REMOTE_WRITE : 0) |
		      (params & OPTPAR_RAE ? IBV_ACCESS_REMOTE_ATOMIC : 0);

	change->attr.qp_access_flags = (change->qp->access & ~changed) | (rights.access & changed);
	change->mask |= IBV_QP_ACCESS_FLAGS;
	if (params & OPTPAR_RAE)
		change->masked_atomic_sizes = rights.masked_atomic_sizes;
}

static u16 pkey_index_of(struct change *change, const struct port *port, const u8 *ads)
{
	return devx_get_within(change->cmd, ads, ads_pkey_index, 0, port_pkey_table_len(port) - 1);
}

static void decode_alternate_path(struct change *change)
{
	const u8 *ads = field_at(change->qpc, qpc_secondary_address_path);
	const struct port *port = devx_get_port(change->cmd, ads, ads_vhca_port_num);

	if (!port)
		return;
	if (port_is_ethernet(port))
		devx_fail(change->cmd, STATUS_BAD_PARAM, "unsupported",
			  "opt_param_mask asks for an alternate path, which needs InfiniBand");
	change->paths.alt_av = ads_decode(change->cmd, port, ads);
	change->attr.alt_port_num = port->num;
	change->attr.alt_pkey_index = pkey_index_of(change, port, ads);
	change->attr.alt_timeout = field_get(ads, ads_ack_timeout);
	change->mask |= IBV_QP_ALT_PATH;
}

static void decode_migration(struct change *change)
{
	u32 state = field_get(change->qpc, qpc_pm_state);

	if (state != PM_MIGRATED &&
	    (state > PM_REARM || !(change->mask & IBV_QP_ALT_PATH || change->qp->alt_path.port)))
		devx_fail(change->cmd, STATUS_BAD_PARAM, "bad-field",
			  "%s is %u, but only 0 and 1 arm a QP, and they need an alternate path",
			  qpc_pm_state.name, state);
	change->attr.path_mig_state = state == PM_MIGRATED ? IBV_MIG_MIGRATED :
				      state == PM_REARM	   ? IBV_MIG_REARM :
							     IBV_MIG_ARMED;
	change->mask |= IBV_QP_PATH_MIG_STATE;
}

/* @params is of enum qp_optpar. */
static void decode_params(struct change *change, u32 params)
{
	struct ibv_qp_attr *attr = &change->attr;

	if (params & OPTPAR_PRI_PORT) {
		change->port =
			devx_get_port(change->cmd, change->ads, ads_vhca_port_num) ?: change->port;
		attr->port_num = change->port->num;
		change->mask |= IBV_QP_PORT;
	}
	if (params & OPTPAR_PKEY_INDEX) {
		attr->pkey_index = pkey_index_of(change, change->port, change->ads);
		change->mask |= IBV_QP_PKEY_INDEX;
	}
	if (params & OPTPAR_Q_KEY && change->qp->type == QP_UD) {
		attr->qkey = field_get(change->qpc, qpc_q_key);
		change->mask |= IBV_QP_QKEY;
	}
	if (change->qp->type == QP_UD)
		return;
	if (params & OPTPAR_RNR_TIMEOUT) {
		attr->min_rnr_timer = field_get(change->qpc, qpc_min_rnr_nak);
		change->mask |= IBV_QP_MIN_RNR_TIMER;
	}
	if (params & OPTPAR_RIGHTS)
		decode_rights(change, params);
	if (params & OPTPAR_ALT_ADDR_PATH)
		decode_alternate_path(change);
	if (params & OPTPAR_PM_STATE)
		decode_migration(change);
}

static u8 rd_atomic_depth(struct change *change, struct field log_depth)
{
	return BIT(devx_get_within(change->cmd, change->qpc, log_depth, 0,
				   log2_of(hca_caps.max_rd_atomic)));
}

static void decode_peer(struct change *change)
{
	struct ibv_qp_attr *attr = &change->attr;
	struct devx_cmd *cmd = change->cmd;
	const u8 *qpc = change->qpc;

	if (change->qp->type == QP_UD)
		return;
	attr->path_mtu = devx_get_within(cmd, qpc, qpc_mtu, IBV_MTU_256, IBV_MTU_4096);
	change->max_message =
		BIT(devx_get_within(cmd, qpc, qpc_log_msg_max, 0, log2_of(hca_caps.max_msg_sz)));
	change->mask |= IBV_QP_PATH_MTU;
	if (change->qp->type == QP_DCI)
		return;
	change->paths.av = ads_decode(cmd, change->port, change->ads);
	attr->dest_qp_num = field_get(qpc, qpc_remote_qpn);
	attr->rq_psn = field_get(qpc, qpc_next_rcv_psn);
	change->mask |= IBV_QP_AV | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (change->qp->type == QP_UC)
		return;
	attr->max_dest_rd_atomic = rd_atomic_depth(change, qpc_log_rra_max);
	attr->min_rnr_timer = field_get(qpc, qpc_min_rnr_nak);
	change->mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
}

static void decode_requester(struct change *change)
{
	struct ibv_qp_attr *attr = &change->attr;

	attr->sq_psn = field_get(change->qpc, qpc_next_send_psn);
	change->mask |= IBV_QP_SQ_PSN;
	if (!qp_is_reliable(change->qp))
		return;
	attr->max_rd_atomic = rd_atomic_depth(change, qpc_log_sra_max);
	attr->retry_cnt = field_get(change->qpc, qpc_retry_count);
	attr->rnr_retry = field_get(change->qpc, qpc_rnr_retry);
	attr->timeout = field_get(change->ads, ads_ack_timeout);
	change->mask |=
		IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT;
}

/* A running QP can be moved to another of the equal-cost paths. Older commands end before this
 * mask. */
static void decode_udp_sport(struct change *change)
{
	const struct field mask = rts2rts_qp_in_opt_param_mask_95_32;
	struct devx_cmd *cmd = change->cmd;

	if (!port_is_ethernet(change->port) || 8 * cmd->in_size < mask.offset + 64U ||
	    !(field_get(cmd->in, mask) & OPTPAR_32_UDP_SPORT) || change->qp->type == QP_UD ||
	    change->qp->type == QP_DCI)
		return;
	change->paths.av = change->qp->path.av;
	change->paths.av.udp_sport = devx_get_within(cmd, change->ads, ads_udp_sport,
						     ROCE_V2_MIN_SOURCE_PORT, UINT16_MAX);
	change->mask |= IBV_QP_AV;
}

static const struct transition {
	u16 opcode;
	enum ibv_qp_state from, to;
	u32 required, optional; /* enum qp_optpar */
	void (*decode_rest)(struct change *change);
} transitions[] = {
	{ CMD_RST2INIT_QP, IBV_QPS_RESET, IBV_QPS_INIT, OPTPAR_INIT, 0, NULL },
	{ CMD_INIT2INIT_QP, IBV_QPS_INIT, IBV_QPS_INIT, 0, OPTPAR_INIT, NULL },
	{ CMD_INIT2RTR_QP, IBV_QPS_INIT, IBV_QPS_RTR, 0,
	  (OPTPAR_INIT & ~OPTPAR_PRI_PORT) | OPTPAR_ALT_ADDR_PATH, decode_peer },
	{ CMD_RTR2RTS_QP, IBV_QPS_RTR, IBV_QPS_RTS, 0, OPTPAR_RUNNING | OPTPAR_MIGRATION,
	  decode_requester },
	{ CMD_RTS2RTS_QP, IBV_QPS_RTS, IBV_QPS_RTS, 0, OPTPAR_RUNNING | OPTPAR_MIGRATION,
	  decode_udp_sport },
	{ CMD_SQERR2RTS_QP, IBV_QPS_SQE, IBV_QPS_RTS, 0, OPTPAR_RUNNING, NULL },
};

static int modify_qp(struct devx_cmd *cmd)
{
	const struct transition *transition = transitions;
	struct hca_qp *hqp = (struct hca_qp *)cmd->object;
	struct qp *qp = hqp->qp;
	struct change change = {
		.cmd = cmd,
		.qp = qp,
		.qpc = field_at(cmd->in, body_qpc),
		.ads = field_at(field_at(cmd->in, body_qpc), qpc_primary_address_path),
		.port = port_at(qp->path.port),
		.max_message = qp->max_message,
		.masked_atomic_sizes = qp->masked_atomic_sizes,
	};
	int err;

	while (transition->opcode != field_get(cmd->in, in_opcode))
		transition++;
	cmd->hca->qpn = qp->number;
	if (qp_state(qp) != transition->from)
		return devx_fail(cmd, STATUS_BAD_QP_STATE, "bad-transition",
				 "the QP is in %s, and not in %s", qp_state_name(qp_state(qp)),
				 qp_state_name(transition->from));
	decode_params(&change,
		      transition->required | (transition->optional &
					      field_get(cmd->in, modify_qp_in_opt_param_mask)));
	if (transition->decode_rest)
		transition->decode_rest(&change);
	if (cmd->status)
		return 0;

	qp->max_message = change.max_message;
	qp->masked_atomic_sizes = change.masked_atomic_sizes;
	err = hca_transition_qp(cmd->hca, hqp, &change.attr, change.mask, &change.paths,
				transition->from, transition->to);
	/* It has failed since we looked. */
	if (err == -EINVAL)
		devx_fail(cmd, STATUS_BAD_QP_STATE, "bad-transition", "the QP is in %s",
			  qp_state_name(qp_state(qp)));
	return err;
}
DEVX_COMMAND(RST2INIT_QP, DEVX_MODIFY, CLASS_QP, 0x800, modify_qp);
DEVX_COMMAND(INIT2INIT_QP, DEVX_MODIFY, CLASS_QP, 0x800, modify_qp);
DEVX_COMMAND(INIT2RTR_QP, DEVX_MODIFY, CLASS_QP, 0x800, modify_qp);
DEVX_COMMAND(RTR2RTS_QP, DEVX_MODIFY, CLASS_QP, 0x800, modify_qp);
DEVX_COMMAND(RTS2RTS_QP, DEVX_MODIFY, CLASS_QP, 0x800, modify_qp);
DEVX_COMMAND(SQERR2RTS_QP, DEVX_MODIFY, CLASS_QP, 0x800, modify_qp);

/* These two go from any state, and have no context. */
static int end_qp(struct devx_cmd *cmd)
{
	struct hca_qp *hqp = (struct hca_qp *)cmd->object;
	bool resets = field_get(cmd->in, in_opcode) == CMD_2RST_QP;

	return hca_transition_qp(cmd->hca, hqp, NULL, 0, NULL, qp_state(hqp->qp),
				 resets ? IBV_QPS_RESET : IBV_QPS_ERR);
}
DEVX_COMMAND(2ERR_QP, DEVX_MODIFY, CLASS_QP, 0, end_qp);
DEVX_COMMAND(2RST_QP, DEVX_MODIFY, CLASS_QP, 0, end_qp);
