#include "uapi/nldev/restrack.h"

#include <stdlib.h>

void resource_add(struct resources *found, struct restrack_entry resource)
{
	if (found->count == found->room) {
		size_t room = 2 * found->room + 16;
		struct restrack_entry *all = reallocarray(found->all, room, sizeof(*all));

		if (!all) {
			found->err = -ENOMEM;
			return;
		}
		found->all = all;
		found->room = room;
	}
	found->all[found->count++] = resource;
}

static int by_id(const void *left, const void *right)
{
	const struct restrack_entry *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

/* In the order of their ids, each once. The caller frees ->all. */
static struct resources find_all(const struct node *adapter, const struct resource_type *type,
				 bool with_details)
{
	struct resources found = { .adapter = adapter };
	size_t kept = 0;

	type->find(&found);
	if (found.count)
		qsort(found.all, found.count, sizeof(*found.all), by_id);
	for (size_t i = 0; i < found.count; i++)
		if ((with_details || !found.all[i].is_detail) &&
		    (!kept || found.all[kept - 1].id != found.all[i].id))
			found.all[kept++] = found.all[i];
	found.count = kept;
	return found;
}

/* The port's number; 0 if the request names none; or -EINVAL, also for a bad device. */
static int port_asked_for(const struct nldev_call *call)
{
	if (!call->attrs[RDMA_NLDEV_ATTR_PORT_INDEX])
		return nldev_device(call) ? 0 : -EINVAL;
	return nldev_port(call) ? nldev_port(call)->num : -EINVAL;
}

static u16 op_of(const struct nldev_call *call)
{
	return RDMA_NL_GET_OP(call->request->nlmsg_type);
}

int resource_get(struct nldev_call *call, const struct resource_type *type)
{
	const struct restrack_entry key = { .id = nldev_get_u32(call, type->id) }, *resource;
	int port = port_asked_for(call), err;
	struct resources found;

	if (port < 0 || !call->attrs[type->id] || type->has_port != (port > 0))
		return -EINVAL;
	found = find_all(nldev_device(call), type, true);
	resource = found.count ? bsearch(&key, found.all, found.count, sizeof(key), by_id) : NULL;
	err = found.err ?: !resource ? -ENOENT : resource->port != port ? -EAGAIN : 0;
	if (!err) {
		nldev_begin(call, op_of(call), found.adapter);
		type->put(call, resource, nldev_is_admin(call));
	}
	free(found.all);
	return err;
}

int resource_dump(struct nldev_call *call, const struct resource_type *type)
{
	bool is_admin = nldev_is_admin(call);
	int port = port_asked_for(call);
	struct resources found;

	if (port < 0)
		return port;
	found = find_all(nldev_device(call), type, nldev_get_u8(call, NLDEV_ATTR_DRIVER_DETAILS));
	for (size_t i = 0; i < found.count && !call->reply_err;) {
		u32 table;

		nldev_begin(call, op_of(call), found.adapter);
		table = nldev_begin_nest(call, type->table);
		for (; i < found.count && nldev_room(call) >= RESOURCE_BYTES; i++) {
			u32 entry;

			if (port && type->has_port && found.all[i].port != port)
				continue;
			entry = nldev_begin_nest(call, type->entry);
			type->put(call, &found.all[i], is_admin);
			nldev_end_nest(call, entry);
		}
		nldev_end_nest(call, table);
	}
	free(found.all);
	return found.err;
}

static int put_summary(struct nldev_call *call, const struct node *adapter, bool with_details)
{
	static const struct resource_type *const types[] = {
		&pd_resources, &cq_resources,	   &qp_resources,  &cm_id_resources,
		&mr_resources, &context_resources, &srq_resources,
	};
	int err = 0;
	u32 table;

	nldev_begin(call, RDMA_NLDEV_CMD_RES_GET, adapter);
	table = nldev_begin_nest(call, RDMA_NLDEV_ATTR_RES_SUMMARY);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct resources found = find_all(adapter, types[i], with_details);
		u32 entry = nldev_begin_nest(call, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY);

		nldev_put_string(call, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, types[i]->name);
		nldev_put_u64(call, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, found.count);
		nldev_end_nest(call, entry);
		free(found.all);
		err = err ?: found.err;
	}
	nldev_end_nest(call, table);
	return err;
}

static int get_summary(struct nldev_call *call)
{
	const struct node *adapter = nldev_device(call);

	return adapter ? put_summary(call, adapter, nldev_get_u8(call, NLDEV_ATTR_DRIVER_DETAILS)) :
			 -EINVAL;
}

static int dump_summaries(struct nldev_call *call)
{
	int err = 0;

	for_each_nldev_device(adapter, call)
		err = err ?: put_summary(call, adapter, false);
	return err;
}
NLDEV_COMMAND(RES_GET, get_summary, dump_summaries);
