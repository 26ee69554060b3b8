/* `rdma statistic`. Counters are a port's: no QP has a set of its own, and no region counts faults.
 */
#include "hca/hw_counters.h"
#include "objects/pending_counters.h"
#include "uapi/nldev/restrack.h"

static void put_mr_id(struct nldev_call *call, const struct restrack_entry *resource, bool is_admin)
{
	nldev_put_u32(call, RDMA_NLDEV_ATTR_RES_MRN, resource->id);
}

static struct resource_type mr_statistics(void)
{
	struct resource_type type = mr_resources;

	type.put = put_mr_id;
	return type;
}

static const struct port *begin_for_port(struct nldev_call *call)
{
	const struct port *port = nldev_port(call);

	if (port) {
		nldev_begin(call, RDMA_NL_GET_OP(call->request->nlmsg_type), port_node(port));
		nldev_put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, port->num);
	}
	return port;
}

/* Each with its value, or else with its index. */
static int put_hw_counters(struct nldev_call *call, bool with_values)
{
	const struct port *port = begin_for_port(call);
	u32 table;

	if (!port)
		return -EINVAL;
	pending_counters_fold_all();
	table = nldev_begin_nest(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS | NLA_F_NESTED);
	for (unsigned int i = 0; i < num_hw_counters; i++) {
		u32 entry =
			nldev_begin_nest(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY | NLA_F_NESTED);

		nldev_put_string(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME,
				 hw_counter_name(i));
		if (with_values)
			nldev_put_u64(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE,
				      hw_counter_read(port, i));
		else
			nldev_put_u32(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, i);
		nldev_end_nest(call, entry);
	}
	nldev_end_nest(call, table);
	return 0;
}

static int get_qp_mode(struct nldev_call *call)
{
	if (call->attrs[RDMA_NLDEV_ATTR_STAT_COUNTER_ID])
		return nldev_port(call) ? -ENOENT : -EINVAL;
	if (!call->attrs[RDMA_NLDEV_ATTR_STAT_MODE] || !begin_for_port(call))
		return -EINVAL;
	nldev_put_u32(call, RDMA_NLDEV_ATTR_STAT_MODE, RDMA_COUNTER_MODE_NONE);
	return 0;
}

static int get_statistics(struct nldev_call *call)
{
	const struct resource_type mrs = mr_statistics();

	if (!call->attrs[RDMA_NLDEV_ATTR_STAT_RES])
		return put_hw_counters(call, true);
	switch (nldev_get_u32(call, RDMA_NLDEV_ATTR_STAT_RES)) {
	case RDMA_NLDEV_ATTR_RES_QP:
		return get_qp_mode(call);
	case RDMA_NLDEV_ATTR_RES_MR:
		return resource_get(call, &mrs);
	default:
		return -EINVAL;
	}
}

static int dump_statistics(struct nldev_call *call)
{
	const struct resource_type mrs = mr_statistics();

	switch (nldev_get_u32(call, RDMA_NLDEV_ATTR_STAT_RES)) {
	case RDMA_NLDEV_ATTR_RES_QP:
		return nldev_device(call) ? 0 : -EINVAL;
	case RDMA_NLDEV_ATTR_RES_MR:
		return resource_dump(call, &mrs);
	default:
		return -EINVAL;
	}
}
NLDEV_COMMAND(STAT_GET, get_statistics, dump_statistics);

static int get_status(struct nldev_call *call)
{
	return put_hw_counters(call, false);
}
NLDEV_COMMAND(STAT_GET_STATUS, get_status, NULL);
