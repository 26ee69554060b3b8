#include "hca/explain.h"

#include "hca/devx_umem.h"
#include "hca/indirect.h"
#include "hca/mr.h"
#include "hca/qp.h"
#include "net/names.h"

#include <inttypes.h>
#include <stdio.h>

#define NAMED_AT_MOST 3

/* Doorbell pages are libmlx5's own, and it leaves them to the end of the context. */
static const struct leak {
	const char *rule, *made_by, *ended_by;
} leaks[HCA_TYPES] = {
	[HCA_PD] = { "leaked-pd", "ibv_alloc_pd", "ibv_dealloc_pd" },
	[HCA_MR] = { "leaked-mr", "ibv_reg_mr", "ibv_dereg_mr" },
	[HCA_MW] = { "leaked-mw", "ibv_alloc_mw", "ibv_dealloc_mw" },
	[HCA_CQ] = { "leaked-cq", "ibv_create_cq", "ibv_destroy_cq" },
	[HCA_QP] = { "leaked-qp", "ibv_create_qp", "ibv_destroy_qp" },
	[HCA_SRQ] = { "leaked-srq", "ibv_create_srq", "ibv_destroy_srq" },
	[HCA_XRCD] = { "leaked-xrcd", "ibv_open_xrcd", "ibv_close_xrcd" },
	[HCA_AH] = { "leaked-ah", "ibv_create_ah", "ibv_destroy_ah" },
	[HCA_DM] = { "leaked-dm", "ibv_alloc_dm", "ibv_free_dm" },
	[HCA_UMEM] = { "leaked-umem", "mlx5dv_devx_umem_reg", "mlx5dv_devx_umem_dereg" },
	[HCA_INDIRECT] = { .rule = "leaked-mkey" },
};

static struct name name_of(const struct hca_object *object)
{
	const struct hca_mr *mr = (const void *)object;
	struct name name;
	size_t size = sizeof(name.text);

	if (object->type == HCA_QP)
		snprintf(name.text, size, "qp %#x", ((const struct hca_qp *)object)->qp->number);
	else if (object->type == HCA_CQ)
		snprintf(name.text, size, "cq %#x", ((const struct hca_cq *)object)->cq->number);
	else if (object->type == HCA_SRQ)
		snprintf(name.text, size, "srq %#x", ((const struct hca_srq *)object)->srq->number);
	else if (object->type == HCA_PD)
		snprintf(name.text, size, "protection domain %u",
			 ((const struct hca_pd *)object)->number);
	else if (object->type == HCA_UMEM)
		snprintf(name.text, size, "umem %u", hca_umem_id((const struct hca_umem *)object));
	else if (object->type == HCA_INDIRECT)
		snprintf(name.text, size, "indirect key %#x",
			 ((const struct hca_indirect *)object)->mkey->key);
	else if (object->type == HCA_MW)
		snprintf(name.text, size, "window %#x", mr->mkey->key);
	else if (object->type == HCA_MR)
		snprintf(name.text, size, "region %#x (%" PRIu64 " bytes at 0x%" PRIx64 ")",
			 mr->mkey->key, mr->mkey->length, mr->mkey->iova);
	else
		snprintf(name.text, size, "handle %u", object->handle);
	return name;
}

/* Returns how many of the context's objects match. */
static u32 list_objects(const struct hca_context *context,
			bool (*matches)(const struct hca_object *object, const void *arg),
			const void *arg, char *text, size_t size)
{
	size_t used = 0;
	u32 count = 0;

	*text = '\0';
	list_for_each(const struct hca_object, object, &context->objects, link)
		if (matches(object, arg) && count++ < NAMED_AT_MOST && used < size)
			used += snprintf(text + used, size - used, "%s%s", used ? ", " : "",
					 name_of(object).text);
	if (count > NAMED_AT_MOST && used < size)
		snprintf(text + used, size - used, " and %u more", count - NAMED_AT_MOST);
	return count;
}

static bool depends_on(const struct hca_object *object, const void *used)
{
	const struct hca_srq *srq = (const void *)object;
	const struct hca_qp *qp = (const void *)object;
	const struct hca_mr *mr = (const void *)object;

	if (object->lies_in[0] == used || object->lies_in[1] == used)
		return true;
	switch (object->type) {
	case HCA_INDIRECT:
		return ((const struct hca_indirect *)object)->pd == used;
	case HCA_QP:
		return qp->pd == used || qp->send_cq == used || qp->recv_cq == used ||
		       qp->srq == used || qp->xrcd == used;
	case HCA_SRQ:
		return srq->pd == used || srq->cq == used || srq->xrcd == used;
	case HCA_MR:
	case HCA_MW:
		return mr->pd == used || mr->dm == used;
	default:
		return false;
	}
}

char *hca_list_users(const struct hca_object *object, char *text, size_t size)
{
	list_objects(object->context, depends_on, object, text, size);
	return text;
}

static bool is_like(const struct hca_object *object, const void *arg)
{
	const struct hca_object *model = arg;

	return object->type == model->type && object->is_devx == model->is_devx;
}

static void record_leak(const struct hca_context *context, const struct hca_object *model, s32 pid,
			const char *program)
{
	struct leak leak = leaks[model->type];
	struct failure failure = { .host = context->adapter->host,
				   .pid = pid,
				   .kind = FAILURE_LEAK };
	char names[sizeof(failure.cause.detail)];
	u32 count = list_objects(context, is_like, model, names, sizeof(names));

	if (!count || !leak.rule)
		return;
	if (model->is_devx)
		leak = (struct leak){ leak.rule, "mlx5dv_devx_obj_create",
				      "mlx5dv_devx_obj_destroy" };
	cause_set(&failure.cause, leak.rule, "%s left %u %s%s on %s without %s: %s", program, count,
		  hca_type_name(model->type), count == 1 ? "" : "s", context->adapter->name,
		  leak.ended_by, names);
	failure_record(&failure, leak.made_by, "leaked");
}

void hca_record_leaks(const struct hca_context *context, s32 pid, const char *program)
{
	for (enum hca_type type = 0; type < HCA_TYPES; type++) {
		record_leak(context, &(struct hca_object){ .type = type }, pid, program);
		record_leak(context, &(struct hca_object){ .type = type, .is_devx = true }, pid,
			    program);
	}
}
