#include "hca/qp_transitions.h"

#include <stdio.h>

#define PLACE (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RETRIES (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define MIGRATION (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)
#define RUNNING (IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | MIGRATION)
#define BEFORE_RTR (IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX)

/* What differs between the types. A mask of 0 stands for a transition that the type lacks. */
static const struct rules {
	u32 init;
	u32 rtr, rtr_optional;
	u32 rts, rts_optional;
	u32 after_sqe;
} rules[QP_TYPES] = {
	[QP_UD] = {
		.init = PLACE | IBV_QP_QKEY,
		.rtr_optional = IBV_QP_PKEY_INDEX | IBV_QP_QKEY,
		.rts = IBV_QP_SQ_PSN,
		.rts_optional = IBV_QP_CUR_STATE | IBV_QP_QKEY,
		.after_sqe = IBV_QP_CUR_STATE | IBV_QP_QKEY,
	},
	[QP_UC] = {
		.init = PLACE | IBV_QP_ACCESS_FLAGS,
		.rtr = PEER,
		.rtr_optional = BEFORE_RTR,
		.rts = IBV_QP_SQ_PSN,
		.rts_optional = RUNNING,
		.after_sqe = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS,
	},
	[QP_RC] = {
		.init = PLACE | IBV_QP_ACCESS_FLAGS,
		.rtr = PEER | RESPONDER,
		.rtr_optional = BEFORE_RTR,
		.rts = IBV_QP_SQ_PSN | RETRIES,
		.rts_optional = RUNNING | IBV_QP_MIN_RNR_TIMER,
	},
	[QP_XRC_INI] = {
		.init = PLACE | IBV_QP_ACCESS_FLAGS,
		.rtr = PEER,
		.rtr_optional = BEFORE_RTR,
		.rts = IBV_QP_SQ_PSN | RETRIES,
		.rts_optional = RUNNING,
	},
	[QP_XRC_TGT] = {
		.init = PLACE | IBV_QP_ACCESS_FLAGS,
		.rtr = PEER | RESPONDER,
		.rtr_optional = BEFORE_RTR,
		.rts = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT,
		.rts_optional = RUNNING | IBV_QP_MIN_RNR_TIMER,
	},
	[QP_DCI] = {
		.init = PLACE,
		.rtr = IBV_QP_PATH_MTU,
		.rtr_optional = IBV_QP_PKEY_INDEX | IBV_QP_AV,
		.rts = IBV_QP_SQ_PSN | RETRIES,
		.rts_optional = IBV_QP_MIN_RNR_TIMER,
	},
	[QP_DCT] = {
		.init = PLACE | IBV_QP_ACCESS_FLAGS,
		.rtr = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER,
	},
};

static struct transition to_rts(const struct rules *type, enum ibv_qp_state from)
{
	switch (from) {
	case IBV_QPS_RTR:
		return (struct transition){ type->rts, type->rts, type->rts_optional };
	case IBV_QPS_RTS:
		return (struct transition){ true, 0, type->rts_optional };
	case IBV_QPS_SQE:
		return (struct transition){ type->after_sqe, 0, type->after_sqe };
	default:
		return (struct transition){};
	}
}

/* The specification has SQD too, but the mlx5 driver has no command that leads there. */
struct transition qp_transition(enum qp_type type, enum ibv_qp_state from, enum ibv_qp_state to)
{
	const struct rules *its = &rules[type];

	switch (to) {
	case IBV_QPS_RESET:
		return (struct transition){ type != QP_DCT, 0, 0 };
	case IBV_QPS_ERR:
		return (struct transition){ type != QP_DCT && from != IBV_QPS_RESET, 0, 0 };
	case IBV_QPS_INIT:
		if (from == IBV_QPS_RESET)
			return (struct transition){ true, its->init, 0 };
		return (struct transition){ from == IBV_QPS_INIT && type != QP_DCT, 0, its->init };
	case IBV_QPS_RTR:
		return (struct transition){ from == IBV_QPS_INIT, its->rtr, its->rtr_optional };
	case IBV_QPS_RTS:
		return to_rts(its, from);
	default:
		return (struct transition){};
	}
}

char *qp_attr_names(u32 mask, char *text, size_t size)
{
	static const char *const names[32] = {
		"STATE",
		"CUR_STATE",
		"EN_SQD_ASYNC_NOTIFY",
		"ACCESS_FLAGS",
		"PKEY_INDEX",
		"PORT",
		"QKEY",
		"AV",
		"PATH_MTU",
		"TIMEOUT",
		"RETRY_CNT",
		"RNR_RETRY",
		"RQ_PSN",
		"MAX_QP_RD_ATOMIC",
		"ALT_PATH",
		"MIN_RNR_TIMER",
		"SQ_PSN",
		"MAX_DEST_RD_ATOMIC",
		"PATH_MIG_STATE",
		"CAP",
		"DEST_QPN",
		[25] = "RATE_LIMIT",
	};
	size_t used = 0;

	text[0] = '\0';
	for (unsigned int bit = 0; bit < ARRAY_SIZE(names) && used < size; bit++)
		if (mask & BIT(bit))
			used += snprintf(text + used, size - used, "%sIBV_QP_%s", used ? ", " : "",
					 names[bit] ?: "(unknown)");
	return text;
}
