#include "objects/qp.h"

const char *qp_type_name(enum qp_type type)
{
	static const char *const names[QP_TYPES] = {
		"RC", "UC", "UD", "XRC send", "XRC receive", "DCI", "DCT",
	};

	return names[type];
}

const char *qp_state_name(enum ibv_qp_state state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return state < ARRAY_SIZE(names) ? names[state] : "an unknown state";
}

const struct attachments *attachments_of(u32 node)
{
	const struct attachments *list;

	if (node >= NODE_SLOTS)
		return NULL;
	list = record_in_slot(&objects()->attachments[node], sizeof(*list));
	return list ? arena_at(arena_ref_of(list), attachments_size(list->count)) : NULL;
}
