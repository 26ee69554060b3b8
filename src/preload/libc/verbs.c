/*
 * Interposers: the functions that make queues and AHs, and are not reached through a context's
 * table. They only explain a failure (engine/creation.h).
 */
#include "engine/creation.h"
#include "preload/fds.h"
#include "preload/preload.h"

#include <infiniband/mlx5dv.h>

/*
 * The library may have been loaded privately, and even twice under different names. The context's
 * own copy is the one that has @its_function. It stays loaded for as long as the context is open.
 */
static void *find_real(const char *name, const void *its_function)
{
	void *found = dlsym(RTLD_NEXT, name), *library;
	Dl_info info;

	if (found || !dladdr(its_function, &info))
		return found;
	library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (!library)
		return NULL;
	found = dlsym(library, name);
	dlclose(library);
	return found;
}

/* libibverbs fills in this one slot itself, and the provider the rest. */
#define IN_LIBIBVERBS(function, context) \
	((__typeof__(function) *)find_real(#function, verbs_get_ctx(context)->query_port))
#define IN_PROVIDER(function, context) \
	((__typeof__(function) *)find_real(#function, verbs_get_ctx(context)->open_xrcd))

static void *unsupported(void)
{
	errno = EOPNOTSUPP;
	return NULL;
}

static bool is_ours(const struct ibv_context *context)
{
	return fd_is_tracked(context->cmd_fd);
}

EXPORT struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
				    struct ibv_comp_channel *channel, int comp_vector)
{
	__auto_type real = IN_LIBIBVERBS(ibv_create_cq, context);
	struct ibv_cq *cq =
		real ? real(context, cqe, cq_context, channel, comp_vector) : unsupported();

	if (!cq && is_ours(context))
		creation_explain_cq(cqe);
	return cq;
}

EXPORT struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
	__auto_type real = IN_LIBIBVERBS(ibv_create_srq, pd->context);
	struct ibv_srq_attr asked = srq_init_attr->attr;
	struct ibv_srq *srq = real ? real(pd, srq_init_attr) : unsupported();

	if (!srq && is_ours(pd->context))
		creation_explain_srq(&asked);
	return srq;
}

EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	__auto_type real = IN_LIBIBVERBS(ibv_create_qp, pd->context);
	struct ibv_qp_init_attr_ex asked = { .srq = qp_init_attr->srq,
					     .cap = qp_init_attr->cap,
					     .qp_type = qp_init_attr->qp_type };
	struct ibv_qp *qp = real ? real(pd, qp_init_attr) : unsupported();

	if (!qp && is_ours(pd->context))
		creation_explain_qp(&asked);
	return qp;
}

EXPORT struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	__auto_type real = IN_LIBIBVERBS(ibv_create_ah, pd->context);
	struct ibv_ah *ah = real ? real(pd, attr) : unsupported();

	if (!ah && is_ours(pd->context))
		creation_explain_ah(pd->context->device, attr);
	return ah;
}

EXPORT struct ibv_qp *mlx5dv_create_qp(struct ibv_context *context,
				       struct ibv_qp_init_attr_ex *qp_attr,
				       struct mlx5dv_qp_init_attr *mlx5_qp_attr)
{
	__auto_type real = IN_PROVIDER(mlx5dv_create_qp, context);
	struct ibv_qp_init_attr_ex asked = creation_copy_qp_attr(qp_attr);
	struct ibv_qp *qp = real ? real(context, qp_attr, mlx5_qp_attr) : unsupported();

	if (!qp && is_ours(context))
		creation_explain_qp(&asked);
	return qp;
}
