/* Failure records for queues and addresses that libmlx5 refuses, so that the daemon never hears of
 * them. */
#pragma once

#include <infiniband/verbs.h>

/*
 * What decides a QP's size. libmlx5 overwrites some of it even when it fails, and a program that
 * was built long ago has a shorter structure.
 */
static inline struct ibv_qp_init_attr_ex
creation_copy_qp_attr(const struct ibv_qp_init_attr_ex *attr)
{
	return (struct ibv_qp_init_attr_ex){
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.comp_mask = attr->comp_mask,
		.send_ops_flags = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS ?
					  attr->send_ops_flags :
					  0,
	};
}

/* Call these after a creation has failed, with what the program asked for. They keep errno. */
void creation_explain_qp(const struct ibv_qp_init_attr_ex *attr);
void creation_explain_srq(const struct ibv_srq_attr *attr);
void creation_explain_cq(int cqe);
void creation_explain_ah(const struct ibv_device *device, const struct ibv_ah_attr *attr);

/* Has the extended functions, which are reached through the context, do so. */
void creation_hook(struct verbs_context *context);
