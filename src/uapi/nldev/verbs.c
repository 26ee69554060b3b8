/* `rdma resource`: contexts and their objects. A QP goes by its number, and the rest by handles. */
#include "hca/mr.h"
#include "hca/qp.h"
#include "uapi/nldev/restrack.h"
#include "uapi/uverbs/uverbs.h"

/* Linux's enum ib_qp_type, where it differs from libibverbs'. */
enum {
	KERNEL_QPT_SMI,
	KERNEL_QPT_GSI
};

/* As many runs of QP numbers as an SRQ's entry has room for. */
#define SRQ_RANGES ((RESOURCE_BYTES - 128) / 20)

static const struct uverbs_file *file_of(const struct hca_context *context)
{
	return container_of(context, const struct uverbs_file, context);
}

static bool is_open_on(const struct hca_context *context, const struct node *adapter)
{
	return context->adapter == adapter && !context->is_dead && file_of(context)->is_open;
}

static void put_context_id(struct nldev_call *call, const struct hca_context *context)
{
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_CTXN, file_of(context)->file->id);
}

static void put_owner(struct nldev_call *call, const struct hca_context *context)
{
	nldev_put_pid(call, file_of(context)->file->pid);
}

static void find_contexts(struct resources *found)
{
	list_for_each(const struct hca_context, context, &hca_contexts, link)
		if (is_open_on(context, found->adapter))
			resource_add(found,
				     (struct restrack_entry){ .id = file_of(context)->file->id,
							      .object = context });
}

static void put_context(struct nldev_call *call, const struct restrack_entry *resource,
			bool is_admin)
{
	put_context_id(call, resource->object);
	put_owner(call, resource->object);
}

const struct resource_type context_resources = {
	.name = "ctx",
	.table = RDMA_NLDEV_ATTR_RES_CTX,
	.entry = RDMA_NLDEV_ATTR_RES_CTX_ENTRY,
	.id = RDMA_NLDEV_ATTR_RES_CTXN,
	.find = find_contexts,
	.put = put_context,
};
RESOURCE_COMMAND(RES_CTX_GET, context_resources);

static void add_object(struct resources *found, const struct hca_object *object)
{
	resource_add(found, (struct restrack_entry){ .id = object->handle, .object = object });
}

/* What DevX makes is the firmware's business alone. */
static bool is_tracked(const struct hca_object *object, enum hca_type type)
{
	return object->type == type && !object->is_devx;
}

static void find_objects(struct resources *found, enum hca_type type,
			 void (*add)(struct resources *found, const struct hca_object *object))
{
	list_for_each(const struct hca_context, context, &hca_contexts, link) {
		if (!is_open_on(context, found->adapter))
			continue;
		list_for_each(const struct hca_object, object, &context->objects, link)
			if (is_tracked(object, type))
				add(found, object);
	}
}

static void find_pds(struct resources *found)
{
	find_objects(found, HCA_PD, add_object);
}

static void put_pd(struct nldev_call *call, const struct restrack_entry *resource, bool is_admin)
{
	const struct hca_object *pd = resource->object;

	/* Only the kernel's own PDs have one. */
	if (is_admin)
		nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_LOCAL_DMA_LKEY, 0);
	nldev_put_u64(call, RDMA_NLDEV_ATTR_RES_USECNT, pd->users);
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_PDN, resource->id);
	put_context_id(call, pd->context);
	put_owner(call, pd->context);
}

const struct resource_type pd_resources = {
	.name = "pd",
	.table = RDMA_NLDEV_ATTR_RES_PD,
	.entry = RDMA_NLDEV_ATTR_RES_PD_ENTRY,
	.id = RDMA_NLDEV_ATTR_RES_PDN,
	.find = find_pds,
	.put = put_pd,
};
RESOURCE_COMMAND(RES_PD_GET, pd_resources);

static void find_cqs(struct resources *found)
{
	find_objects(found, HCA_CQ, add_object);
}

static void put_cq(struct nldev_call *call, const struct restrack_entry *resource, bool is_admin)
{
	const struct hca_cq *cq = resource->object;

	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_CQE, hca_cq_entries(cq));
	nldev_put_u64(call, RDMA_NLDEV_ATTR_RES_USECNT, cq->object.users);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_DEV_DIM, false);
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_CQN, resource->id);
	put_context_id(call, cq->object.context);
	put_owner(call, cq->object.context);
}

const struct resource_type cq_resources = {
	.name = "cq",
	.table = RDMA_NLDEV_ATTR_RES_CQ,
	.entry = RDMA_NLDEV_ATTR_RES_CQ_ENTRY,
	.id = RDMA_NLDEV_ATTR_RES_CQN,
	.find = find_cqs,
	.put = put_cq,
};
RESOURCE_COMMAND(RES_CQ_GET, cq_resources);

static void find_mrs(struct resources *found)
{
	find_objects(found, HCA_MR, add_object);
}

static void put_paging(struct nldev_call *call, const struct mkey *mkey)
{
	u32 driver = nldev_begin_nest(call, RDMA_NLDEV_ATTR_DRIVER | NLA_F_NESTED);

	nldev_put_string(call, RDMA_NLDEV_ATTR_DRIVER_STRING, "odp");
	nldev_put_string(call, RDMA_NLDEV_ATTR_DRIVER_STRING,
			 mkey->length == UINT64_MAX ? "implicit" : "explicit");
	nldev_end_nest(call, driver);
}

static void put_mr(struct nldev_call *call, const struct restrack_entry *resource, bool is_admin)
{
	const struct hca_mr *mr = resource->object;

	if (is_admin) {
		nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_RKEY, mr->mkey->key);
		nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_LKEY, mr->mkey->key);
	}
	nldev_put_u64(call, RDMA_NLDEV_ATTR_RES_MRLEN, mr->mkey->length);
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_MRN, resource->id);
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_PDN, mr->pd->object.handle);
	put_owner(call, mr->object.context);
	if (mr->mkey->access & IBV_ACCESS_ON_DEMAND)
		put_paging(call, mr->mkey);
}

const struct resource_type mr_resources = {
	.name = "mr",
	.table = RDMA_NLDEV_ATTR_RES_MR,
	.entry = RDMA_NLDEV_ATTR_RES_MR_ENTRY,
	.id = RDMA_NLDEV_ATTR_RES_MRN,
	.find = find_mrs,
	.put = put_mr,
};
RESOURCE_COMMAND(RES_MR_GET, mr_resources);

/* mlx5 tracks no DCT, which has no number until it is ready to receive. */
static void add_qp(struct resources *found, const struct hca_object *object)
{
	const struct qp *qp = ((const struct hca_qp *)object)->qp;

	if (qp->type != QP_DCT)
		resource_add(found,
			     (struct restrack_entry){ qp->number, port_at(qp->path.port)->num,
						      qp->type == QP_DCI, object });
}

/* Each port's QP1, and on InfiniBand its QP0, have no object. */
static void find_qps(struct resources *found)
{
	find_objects(found, HCA_QP, add_qp);
	for_each_port(port, found->adapter)
		for (u32 qpn = port_is_ethernet(port); qpn <= 1; qpn++)
			resource_add(found,
				     (struct restrack_entry){ .id = (u32)port->num << 24 | qpn,
							      .port = port->num });
}

static void put_management_qp(struct nldev_call *call, u32 qpn)
{
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_LQPN, qpn);
	nldev_put_string(call, RDMA_NLDEV_ATTR_RES_KERN_NAME, "ib_core");
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_SQ_PSN, 0);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_RES_TYPE, qpn ? KERNEL_QPT_GSI : KERNEL_QPT_SMI);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_RES_STATE, IBV_QPS_RTS);
}

static void put_qp_attributes(struct nldev_call *call, const struct qp *qp)
{
	static const u8 types[QP_TYPES] = {
		[QP_RC] = IBV_QPT_RC,
		[QP_UC] = IBV_QPT_UC,
		[QP_UD] = IBV_QPT_UD,
		[QP_XRC_INI] = IBV_QPT_XRC_SEND,
		[QP_XRC_TGT] = IBV_QPT_XRC_RECV,
		[QP_DCI] = IBV_QPT_DRIVER,
	};

	if (qp->type == QP_RC || qp->type == QP_UC) {
		nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_RQPN, qp->dest_qpn);
		nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_RQ_PSN,
			      responder_expected_psn(&qp->responder));
	}
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_SQ_PSN, load_relaxed(&qp->sq_psn));
	if (qp->type != QP_UD && qp->type != QP_DCI)
		nldev_put_u8(call, RDMA_NLDEV_ATTR_RES_PATH_MIG_STATE, qp->migration);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_RES_TYPE, types[qp->type]);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_RES_STATE, qp_state(qp));
	if (qp->type == QP_DCI)
		nldev_put_string(call, NLDEV_ATTR_RES_SUBTYPE, "DCI");
}

static void put_qp(struct nldev_call *call, const struct restrack_entry *resource, bool is_admin)
{
	const struct hca_qp *hqp = resource->object;

	if (resource->port)
		nldev_put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, resource->port);
	if (!hqp) {
		put_management_qp(call, resource->id & 1);
		return;
	}
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_LQPN, resource->id);
	/* An XRC target may be open in many processes, and is none's. */
	if (hqp->qp->type == QP_XRC_TGT) {
		nldev_put_string(call, RDMA_NLDEV_ATTR_RES_KERN_NAME, "ib_uverbs");
	} else {
		nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_PDN, hqp->pd->object.handle);
		put_owner(call, hqp->object.context);
	}
	put_qp_attributes(call, hqp->qp);
}

const struct resource_type qp_resources = {
	.name = "qp",
	.table = RDMA_NLDEV_ATTR_RES_QP,
	.entry = RDMA_NLDEV_ATTR_RES_QP_ENTRY,
	.id = RDMA_NLDEV_ATTR_RES_LQPN,
	.has_port = true,
	.find = find_qps,
	.put = put_qp,
};
RESOURCE_COMMAND(RES_QP_GET, qp_resources);

static void find_srqs(struct resources *found)
{
	find_objects(found, HCA_SRQ, add_object);
}

static void put_qp_range(struct nldev_call *call, u32 first, u32 last)
{
	u32 entry = nldev_begin_nest(call, RDMA_NLDEV_ATTR_RES_QP_ENTRY | NLA_F_NESTED);

	if (first == last) {
		nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_LQPN, first);
	} else {
		nldev_put_u32(call, RDMA_NLDEV_ATTR_MIN_RANGE, first);
		nldev_put_u32(call, RDMA_NLDEV_ATTR_MAX_RANGE, last);
	}
	nldev_end_nest(call, entry);
}

/* They are in its context, oldest first, and so nearly always in the order of their numbers. */
static void put_srq_qps(struct nldev_call *call, const struct hca_srq *srq)
{
	u32 table = nldev_begin_nest(call, RDMA_NLDEV_ATTR_RES_QP | NLA_F_NESTED);
	u32 first = 0, last = 0, ranges = 0;

	list_for_each(const struct hca_object, object, &srq->object.context->objects, link) {
		const struct hca_qp *hqp = (const struct hca_qp *)object;

		if (!is_tracked(object, HCA_QP) || hqp->srq != srq || hqp->qp->type == QP_DCT)
			continue;
		if (first && hqp->qp->number != last + 1) {
			if (++ranges == SRQ_RANGES)
				break;
			put_qp_range(call, first, last);
			first = 0;
		}
		last = hqp->qp->number;
		first = first ?: last;
	}
	if (first)
		put_qp_range(call, first, last);
	nldev_end_nest(call, table);
}

static void put_srq(struct nldev_call *call, const struct restrack_entry *resource, bool is_admin)
{
	const struct hca_srq *srq = resource->object;

	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_SRQN, resource->id);
	nldev_put_u8(call, RDMA_NLDEV_ATTR_RES_TYPE,
		     srq->xrcd ? IBV_SRQT_XRC :
		     srq->cq   ? IBV_SRQT_TM :
				 IBV_SRQT_BASIC);
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_PDN, srq->pd->object.handle);
	if (srq->cq)
		nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_CQN, srq->cq->object.handle);
	put_srq_qps(call, srq);
	put_owner(call, srq->object.context);
}

const struct resource_type srq_resources = {
	.name = "srq",
	.table = RDMA_NLDEV_ATTR_RES_SRQ,
	.entry = RDMA_NLDEV_ATTR_RES_SRQ_ENTRY,
	.id = RDMA_NLDEV_ATTR_RES_SRQN,
	.find = find_srqs,
	.put = put_srq,
};
RESOURCE_COMMAND(RES_SRQ_GET, srq_resources);
