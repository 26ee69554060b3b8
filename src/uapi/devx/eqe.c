#include "uapi/devx/eqe.h"

#include "ipc/report.h"

#define CQ_SYNDROME_OVERRUN 1

static const struct {
	u32 event;
	enum eqe_type type;
} affiliated[] = {
	{ EVENT_COMPLETION, EQE_COMPLETION },
	{ IBV_EVENT_PATH_MIG, EQE_PATH_MIG },
	{ IBV_EVENT_COMM_EST, EQE_COMM_EST },
	{ IBV_EVENT_SQ_DRAINED, EQE_SQ_DRAINED },
	{ IBV_EVENT_CQ_ERR, EQE_CQ_ERROR },
	{ IBV_EVENT_QP_FATAL, EQE_WQ_CATAS_ERROR },
	{ IBV_EVENT_PATH_MIG_ERR, EQE_PATH_MIG_FAILED },
	{ IBV_EVENT_QP_REQ_ERR, EQE_WQ_INVAL_REQ_ERROR },
	{ IBV_EVENT_QP_ACCESS_ERR, EQE_WQ_ACCESS_ERROR },
	{ IBV_EVENT_SRQ_ERR, EQE_SRQ_CATAS_ERROR },
	{ IBV_EVENT_QP_LAST_WQE_REACHED, EQE_SRQ_LAST_WQE },
	{ IBV_EVENT_SRQ_LIMIT_REACHED, EQE_SRQ_RQ_LIMIT },
	{ EVENT_DESTROYED, EQE_DCT_DRAINED },
	{ EVENT_DC_KEY_VIOLATION, EQE_DCT_KEY_VIOLATION },
};

bool eqe_is_affiliated(u16 type)
{
	for (size_t i = 0; i < ARRAY_SIZE(affiliated); i++)
		if (affiliated[i].type == type)
			return true;
	return type == EQE_XRQ_ERROR;
}

bool eqe_of_object(struct eqe *eqe, const struct hca_object *object, u32 type)
{
	static const u8 queue_types[] = { [CLASS_RMP] = 1, [CLASS_DCT] = 6, [CLASS_PD] = 0 };
	u32 number = 0;
	enum devx_class class = devx_class_of(object, &number);
	size_t i = 0;

	while (i < ARRAY_SIZE(affiliated) && affiliated[i].event != type)
		i++;
	if (i == ARRAY_SIZE(affiliated) || (type == EVENT_DESTROYED && class != CLASS_DCT))
		return false;
	*eqe = (struct eqe){};
	field_set(eqe, eqe_type, affiliated[i].type);
	if (type == IBV_EVENT_CQ_ERR) {
		field_set(eqe, eqe_failed_cqn, number);
		field_set(eqe, eqe_cq_syndrome, CQ_SYNDROME_OVERRUN);
	} else {
		field_set(eqe, eqe_queue_type, queue_types[class]);
		field_set(eqe, eqe_number, number);
	}
	return true;
}

bool eqe_of_port(struct eqe *eqe, u8 port, enum ibv_event_type type)
{
	static const u8 sub_types[] = {
		[IBV_EVENT_PORT_ERR] = 1,   [IBV_EVENT_PORT_ACTIVE] = 4,
		[IBV_EVENT_LID_CHANGE] = 6, [IBV_EVENT_PKEY_CHANGE] = 7,
		[IBV_EVENT_GID_CHANGE] = 8, [IBV_EVENT_CLIENT_REREGISTER] = 9,
	};

	if (type >= ARRAY_SIZE(sub_types) || !sub_types[type])
		return false;
	*eqe = (struct eqe){};
	field_set(eqe, eqe_type, EQE_PORT_CHANGE);
	field_set(eqe, eqe_sub_type, sub_types[type]);
	field_set(eqe, eqe_port, port);
	return true;
}
