/* /dev/infiniband/rdma_cm: the device, its table of commands, and those that cma.h carries out. */
#include "uapi/ucma/ucma.h"

#include "shm/pid.h"
#include "uapi/sysfs/sysfs.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BACKLOG 1024
#define MAX_OPTION_BYTES 4096

/* The commands from before AF_IB have room for an IPv6 address; later ones state a size. */
#define read_ip(address, field) cma_address_read(address, &(field), sizeof(field))

static int read_sized(union cma_address *address, const void *field, size_t size)
{
	int err = cma_address_read(address, field, size);

	if (err)
		return err;
	return cma_address_size(address->family) == size ? 0 : -EINVAL;
}

static int bind_ip(struct ucma_call *c)
{
	union cma_address address;

	return read_ip(&address, c->bind_ip.addr) ?: cma_bind(c->id->cma, &address, &c->why);
}

static int bind_any(struct ucma_call *c)
{
	union cma_address address;

	if (c->bind.reserved || read_sized(&address, &c->bind.addr, c->bind.addr_size))
		return -EINVAL;
	return cma_bind(c->id->cma, &address, &c->why);
}

static int resolve_ip(struct ucma_call *c)
{
	const struct rdma_ucm_resolve_ip *command = &c->resolve_ip;
	union cma_address src = { 0 }, dst;

	if ((command->src_addr.sin6_family && read_ip(&src, command->src_addr)) ||
	    read_ip(&dst, command->dst_addr))
		return -EINVAL;
	return cma_resolve_address(c->id->cma, &src, &dst, command->timeout_ms, &c->why);
}

static int resolve_addr(struct ucma_call *c)
{
	const struct rdma_ucm_resolve_addr *command = &c->resolve_addr;
	union cma_address src = { 0 }, dst;

	if (command->reserved ||
	    (command->src_size && read_sized(&src, &command->src_addr, command->src_size)) ||
	    read_sized(&dst, &command->dst_addr, command->dst_size))
		return -EINVAL;
	return cma_resolve_address(c->id->cma, &src, &dst, command->timeout_ms, &c->why);
}

static int resolve_route(struct ucma_call *c)
{
	return cma_resolve_route(c->id->cma, c->resolve_route.timeout_ms, &c->why);
}

static int resolve_service(struct ucma_call *c)
{
	const struct ucma_resolve_service *command = &c->resolve_service;

	if (!command->flags || (command->flags & ~(UCMA_SERVICE_BY_ID | UCMA_SERVICE_BY_NAME)))
		return -EINVAL;
	return cma_resolve_service(
		c->id->cma, command->flags & UCMA_SERVICE_BY_ID ? &command->service_id : NULL,
		command->flags & UCMA_SERVICE_BY_NAME ? command->name : NULL, &c->why);
}

static int listen_id(struct ucma_call *c)
{
	u32 backlog = c->listen.backlog;

	c->id->backlog = backlog && backlog < MAX_BACKLOG ? backlog : MAX_BACKLOG;
	return cma_listen(c->id->cma, &c->why);
}

static int connect_id(struct ucma_call *c)
{
	const struct cm_offer offer = { c->connect.conn_param, c->connect.ece };

	return offer.param.valid ? cma_connect(c->id->cma, &offer, &c->why) : -EINVAL;
}

static int accept_id(struct ucma_call *c)
{
	const struct cm_offer offer = { c->accept.conn_param, c->accept.ece };
	int err = cma_accept(c->id->cma, &offer, &c->why);

	if (!err && offer.param.valid)
		c->id->uid = c->accept.uid;
	return err;
}

static int reject_id(struct ucma_call *c)
{
	enum cm_rej_reason reason = c->reject.reason ?: CM_REJ_CONSUMER;

	if (reason != CM_REJ_CONSUMER && reason != CM_REJ_VENDOR_OPTION)
		return -EINVAL;
	return cma_reject(c->id->cma, reason, c->reject.private_data, c->reject.private_data_len,
			  &c->why);
}

static int disconnect_id(struct ucma_call *c)
{
	return cma_disconnect(c->id->cma);
}

static int notify(struct ucma_call *c)
{
	return cma_notify(c->id->cma, c->notify.event);
}

static int join_ip(struct ucma_call *c)
{
	union cma_address address;

	return read_ip(&address, c->join_ip.addr) ?:
		       ucma_join(c, &address, RDMA_MC_JOIN_FLAG_FULLMEMBER, c->join_ip.uid,
				 c->join_ip.response);
}

static int join_any(struct ucma_call *c)
{
	union cma_address address;

	return read_sized(&address, &c->join.addr, c->join.addr_size) ?:
		       ucma_join(c, &address, c->join.join_flags, c->join.uid, c->join.response);
}

static int read_option(struct ucma_call *c, void *value, size_t size)
{
	if (c->set_option.optlen == size)
		return copy_from_caller(c->call, value, c->set_option.optval, size);
	cause_set(&c->why, "wrong-option-size", "optlen is %u, and option %u takes %zu",
		  c->set_option.optlen, c->set_option.optname, size);
	return -EINVAL;
}

static int set_id_option(struct ucma_call *c)
{
	struct cma_id *id = c->id->cma;
	int flag = 0;
	u8 byte = 0;

	switch (c->set_option.optname) {
	case RDMA_OPTION_ID_TOS:
		return read_option(c, &id->tos, sizeof(id->tos));
	case RDMA_OPTION_ID_REUSEADDR:
		return read_option(c, &flag, sizeof(flag)) ?: cma_set_reuse_address(id, flag);
	case RDMA_OPTION_ID_AFONLY:
		return read_option(c, &flag, sizeof(flag)) ?: cma_set_af_only(id, flag);
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		return read_option(c, &byte, sizeof(byte)) ?: cma_set_ack_timeout(id, byte);
	default:
		return -ENOSYS;
	}
}

/* Takes the first of the program's paths that serves for everything. */
static int set_path(struct ucma_call *c)
{
	const struct rdma_ucm_set_option *option = &c->set_option;
	struct ibv_path_data data;

	if (option->optlen % sizeof(data) || option->optlen > MAX_OPTION_BYTES)
		return -EINVAL;
	for (size_t at = 0; at < option->optlen; at += sizeof(data)) {
		if (copy_from_caller(c->call, &data, option->optval + at, sizeof(data)))
			return -EFAULT;
		if (data.flags == (IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL))
			return cma_set_route(c->id->cma, &data.path, &c->why);
	}
	return -EINVAL;
}

static int set_option(struct ucma_call *c)
{
	if (c->set_option.level == RDMA_OPTION_ID)
		return set_id_option(c);
	if (c->set_option.level == RDMA_OPTION_IB && c->set_option.optname == RDMA_OPTION_IB_PATH)
		return set_path(c);
	return -ENOSYS;
}

struct command {
	int (*run)(struct ucma_call *c);
	const char *verb;
	size_t in;    /* the least that the program writes */
	size_t id_at; /* where struct ucma_call has the id that the command works on, or 0 */
	size_t out;   /* the least room that it leaves for the response */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are members. */
#define BODY_AT offsetof(struct ucma_call, create_id)
#define UP_TO(field) (offsetofend(struct ucma_call, field) - BODY_AT)
#define ON_ID(body, last) UP_TO(body.last), offsetof(struct ucma_call, body.id)
#define ON_CHANNEL(body, last) UP_TO(body.last), 0
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct command commands[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = { ucma_create_id, "rdma_create_id",
					 ON_CHANNEL(create_id, qp_type), sizeof(u32) },
	[RDMA_USER_CM_CMD_DESTROY_ID] = { ucma_destroy_id, "rdma_destroy_id",
					  ON_CHANNEL(destroy, id), sizeof(u32) },
	[RDMA_USER_CM_CMD_BIND_IP] = { bind_ip, "rdma_bind_addr", ON_ID(bind_ip, id), 0 },
	[RDMA_USER_CM_CMD_RESOLVE_IP] = { resolve_ip, "rdma_resolve_addr",
					  ON_ID(resolve_ip, timeout_ms), 0 },
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = { resolve_route, "rdma_resolve_route",
					     ON_ID(resolve_route, timeout_ms), 0 },
	[RDMA_USER_CM_CMD_QUERY_ROUTE] = { ucma_query_route, "rdma_get_cm_event", ON_ID(query, id),
					   offsetof(struct rdma_ucm_query_route_resp,
						    ibdev_index) },
	[RDMA_USER_CM_CMD_CONNECT] = { connect_id, "rdma_connect", ON_ID(connect, reserved), 0 },
	[RDMA_USER_CM_CMD_LISTEN] = { listen_id, "rdma_listen", ON_ID(listen, backlog), 0 },
	[RDMA_USER_CM_CMD_ACCEPT] = { accept_id, "rdma_accept", ON_ID(accept, reserved), 0 },
	[RDMA_USER_CM_CMD_REJECT] = { reject_id, "rdma_reject", ON_ID(reject, private_data), 0 },
	[RDMA_USER_CM_CMD_DISCONNECT] = { disconnect_id, "rdma_disconnect", ON_ID(disconnect, id),
					  0 },
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] = { ucma_init_qp_attr, "rdma_init_qp_attr",
					    ON_ID(init_qp_attr, qp_state),
					    sizeof(struct ib_uverbs_qp_attr) },
	[RDMA_USER_CM_CMD_GET_EVENT] = { ucma_get_event, "rdma_get_cm_event",
					 ON_CHANNEL(get_event, response),
					 offsetof(struct rdma_ucm_event_resp, reserved) },
	[RDMA_USER_CM_CMD_SET_OPTION] = { set_option, "rdma_set_option", ON_ID(set_option, optlen),
					  0 },
	[RDMA_USER_CM_CMD_NOTIFY] = { notify, "rdma_notify", ON_ID(notify, event), 0 },
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = { join_ip, "rdma_join_multicast", ON_ID(join_ip, id),
					     sizeof(u32) },
	[RDMA_USER_CM_CMD_LEAVE_MCAST] = { ucma_leave, "rdma_leave_multicast",
					   ON_CHANNEL(destroy, id), sizeof(u32) },
	[RDMA_USER_CM_CMD_MIGRATE_ID] = { ucma_migrate_id, "rdma_migrate_id",
					  ON_CHANNEL(migrate, fd), sizeof(u32) },
	[RDMA_USER_CM_CMD_QUERY] = { ucma_query, "rdma_get_cm_event", ON_ID(query, option), 0 },
	[RDMA_USER_CM_CMD_BIND] = { bind_any, "rdma_bind_addr", ON_ID(bind, addr), 0 },
	[RDMA_USER_CM_CMD_RESOLVE_ADDR] = { resolve_addr, "rdma_resolve_addr",
					    ON_ID(resolve_addr, dst_addr), 0 },
	[RDMA_USER_CM_CMD_JOIN_MCAST] = { join_any, "rdma_join_multicast", ON_ID(join, addr),
					  sizeof(u32) },
	[UCMA_CMD_RESOLVE_IB_SERVICE] = { resolve_service, "rdma_resolve_addrinfo",
					  ON_ID(resolve_service, flags), 0 },
	[UCMA_CMD_WRITE_CM_EVENT] = { ucma_write_event, "rdma_write_cm_event",
				      ON_ID(write_event, argument), 0 },
};

static int run(const struct command *command, struct ucma_call *c)
{
	if (command->id_at) {
		int err = ucma_find_id(c->channel, *(u32 *)((u8 *)c + command->id_at), &c->id);

		if (err)
			return err;
		if (c->id->cma->state == CMA_REMOVED)
			return -ENXIO;
	}
	return command->run(c);
}

static long ucma_write(struct file *file, struct call *call)
{
	struct ucma_call c = { .call = call, .channel = file->private };
	const struct command *command;
	struct rdma_ucm_cmd_hdr header;
	int err;

	/* Linux compares the opener's credentials by address, and fork() makes a copy of them. */
	if (call->client->pid != file->pid)
		return call_refuse(
			call, "rdma_cm call", -EACCES, "inherited-channel",
			"process %d opened this event channel, and no other may use it; create it after fork()",
			pid_local(file->pid));
	if (call->request.length < sizeof(header))
		return -EINVAL;
	if (copy_from_caller(call, &header, call->request.address, sizeof(header)))
		return -EFAULT;
	if (header.cmd >= ARRAY_SIZE(commands) || sizeof(header) + header.in > call->request.length)
		return -EINVAL;
	command = &commands[header.cmd];
	if (!command->run)
		return -ENOSYS;
	if (header.out < command->out)
		return -ENOSPC;
	if (header.in < command->in)
		return -EINVAL;

	c.room = header.out;
	memset((u8 *)&c + BODY_AT, 0, sizeof(c) - BODY_AT);
	if (copy_from_caller(call, (u8 *)&c + BODY_AT, call->request.address + sizeof(header),
			     min(header.in, sizeof(c) - BODY_AT)))
		return -EFAULT;
	err = run(command, &c);
	if (err && c.why.rule[0])
		call_refuse(call, command->verb, err, c.why.rule, "%s", c.why.detail);
	if (err == -EAGAIN && header.cmd != RDMA_USER_CM_CMD_GET_EVENT)
		return -EAGAIN_NOW;
	return err ?: (long)call->request.length;
}

static int ucma_open(struct file *file, struct call *call, unsigned int index)
{
	struct ucma_channel *channel = malloc(sizeof(*channel));

	if (!channel)
		return -ENOMEM;
	channel->file = file;
	list_init(&channel->ids);
	list_init(&channel->events);
	file->private = channel;
	return 0;
}

static void ucma_release(struct file *file)
{
	struct ucma_channel *channel = file->private;

	list_for_each_safe(struct ucma_id, id, &channel->ids, link)
		ucma_free_id(id);
	free(channel);
}

const struct file_ops ucma_file_ops = {
	.kind = FILE_OTHER,
	.write = ucma_write,
	.release = ucma_release,
};

static const struct device_type ucma_device = {
	.name = "rdma_cm",
	.first_minor = UCMA_MINOR,
	.open = ucma_open,
	.ops = &ucma_file_ops,
};
DEVICE_TYPE(ucma_device);

static void build_sysfs(struct sysfs_dir root, u32 host)
{
	struct sysfs_dir dir = sysfs_open(root, "sys/class/misc/rdma_cm");

	sysfs_put(dir, "abi_version", "%d", RDMA_USER_CM_ABI_VERSION);
	sysfs_put_char_device(dir, ucma_device.name, UCMA_MINOR);
	sysfs_close(dir);
	sysfs_put_node(root, ucma_device.name);
}

static const struct sysfs_part ucma_sysfs = { .build = build_sysfs };
SYSFS_PART(ucma_sysfs);
