#include "hca/context.h"

#include "hca/events.h"
#include "transport/qp_error.h"

LIST(hca_contexts);

void hca_context_init(struct hca_context *context, struct node *adapter)
{
	*context = (struct hca_context){ .adapter = adapter };
	list_init(&context->objects);
	list_add_tail(&hca_contexts, &context->link);
}

/* Whatever uses an object is of a type that comes before it here. */
void hca_context_close(struct hca_context *context)
{
	static const enum hca_type order[HCA_TYPES] = {
		HCA_QP,	  HCA_INDIRECT, HCA_MW,	  HCA_MR, HCA_SRQ, HCA_CQ,
		HCA_UMEM, HCA_DM,	HCA_XRCD, HCA_AH, HCA_PD,  HCA_UAR,
	};

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		list_for_each_safe(struct hca_object, object, &context->objects, link)
			if (object->type == order[i])
				hca_object_free(object);
	hca_events_put(context->events);
	list_del(&context->link);
}

bool hca_adapter_is_open(const struct node *adapter)
{
	list_for_each(struct hca_context, context, &hca_contexts, link)
		if (context->adapter == adapter && !context->is_dead)
			return true;
	return false;
}

/* The event comes first, so that a program which finds its work flushed can learn why. */
void hca_remove_adapter(const struct node *adapter)
{
	hca_raise_on_adapter(adapter, IBV_EVENT_DEVICE_FATAL, 0);
	list_for_each(struct hca_context, context, &hca_contexts, link)
		context->is_dead |= context->adapter == adapter;
	for (struct qp *qp = NULL; (qp = record_next(RECORD_QP, qp));)
		if (qp->node == node_id(adapter))
			qp_fail(qp, NO_EVENT);
}
