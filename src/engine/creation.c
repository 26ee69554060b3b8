#include "engine/creation.h"

#include "engine/hooks.h"
#include "mlx5/sizes.h"
#include "net/eth/neighbour.h"
#include "shm/process.h"

static struct verbs_context stock;

/* A child of fork() is no process of the fabric until it first calls the daemon. */
static void record(struct failure *failure, const char *verb)
{
	if (errno != EINVAL || !arena_base)
		return;
	failure->host = self.process->host;
	failure->pid = self.process->pid;
	failure->kind = FAILURE_REFUSED;
	failure_record(failure, verb, "Invalid argument");
	errno = EINVAL;
}

void creation_explain_qp(const struct ibv_qp_init_attr_ex *attr)
{
	struct failure failure = {};

	if (!sizes_fit_qp(attr, &failure.cause))
		record(&failure, "ibv_create_qp");
}

void creation_explain_srq(const struct ibv_srq_attr *attr)
{
	struct failure failure = {};

	if (!sizes_fit_srq(attr, &failure.cause))
		record(&failure, "ibv_create_srq");
}

void creation_explain_cq(int cqe)
{
	struct failure failure = {};

	if (!sizes_fit_cq(cqe, &failure.cause))
		record(&failure, "ibv_create_cq");
}

/* On Ethernet, libmlx5 itself wants a GRH, and an index within the table. */
void creation_explain_ah(const struct ibv_device *device, const struct ibv_ah_attr *attr)
{
	struct path av = { .sgid_index = attr->grh.sgid_index, .is_global = attr->is_global };
	struct failure failure = {};

	if (!arena_base)
		return;
	memcpy(&av.dgid, &attr->grh.dgid, sizeof(av.dgid));
	for_each_netdev(netdev, self.process->host) {
		const struct port *port = port_at(netdev->port);

		if (port_is_ethernet(port) && !netdev->vlan && port->num == attr->port_num &&
		    !strcmp(port_node(port)->name, device->name) &&
		    roce_check_source(port, &av, &failure.cause) == -EINVAL)
			record(&failure, "ibv_create_ah");
	}
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp_init_attr_ex asked = creation_copy_qp_attr(attr);
	struct ibv_qp *qp = stock.create_qp_ex(context, attr);

	if (!qp)
		creation_explain_qp(&asked);
	return qp;
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	struct ibv_srq_attr asked = attr->attr;
	struct ibv_srq *srq = stock.create_srq_ex(context, attr);

	if (!srq)
		creation_explain_srq(&asked);
	return srq;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct ibv_cq_ex *cq = stock.create_cq_ex(context, attr);

	if (!cq)
		creation_explain_cq(attr->cqe);
	return cq;
}

void creation_hook(struct verbs_context *context)
{
	HOOK(context->create_qp_ex, stock.create_qp_ex, create_qp_ex);
	HOOK(context->create_srq_ex, stock.create_srq_ex, create_srq_ex);
	HOOK(context->create_cq_ex, stock.create_cq_ex, create_cq_ex);
}
