/*
 * Any rdma_cm commands, CM MADs, timeouts and link failures, in any order, leave the daemon sound,
 * and closing the channels leaves no id behind.
 *
 * Each step starts as a plausible command or MAD, so that connections get far, and the input then
 * flips bits in it.
 */
#include "daemon.h"

#include "cm/message.h"
#include "cma/private.h"
#include "mad/timer.h"
#include "net/change.h"
#include "net/netdev.h"
#include "uapi/ucma/ucma.h"

#include <string.h>
#include <unistd.h>

#define CHANNELS 4
#define COMMANDS (UCMA_CMD_WRITE_CM_EVENT + 2)

/* The input is a series of these, each followed by .size bytes to XOR in at .offset. */
struct step {
	u8 action; /* a command's number, or one of those below */
	u8 target; /* a channel in the low two bits, then one of its ids */
	u8 choice;
	u8 offset;
	u8 size;
};

enum {
	SEND_MAD = COMMANDS,
	TIME_OUT,
	PULL_CABLE,
	REMOVE_ADAPTER,
	ACTIONS
};

/* All of the program's memory. It is at address 0, and its process is not a live one. */
static struct {
	struct rdma_ucm_cmd_hdr header;
	union {
		u8 bytes[512];
		u64 aligned;
	} body;
	struct fd_slot fds[CHANNELS];
	struct ibv_path_data path;
} memory;

static struct process process;
static struct client client = { .shared = &process, .fd_table_size = CHANNELS };
static struct file *files[CHANNELS];
static struct call call;

static void begin_call(u32 op, const void *data, size_t size)
{
	memset(&call, 0, offsetof(struct call, reply_data));
	call.client = &client;
	call.request = (struct rpc_request){ .op = op, .length = size };
	call.data = data;
	call.data_size = size;
}

static int open_channel(unsigned int index)
{
	begin_call(OP_OPEN, "rdma_cm", strlen("rdma_cm"));
	client.host = index % 2;
	require(!file_open(&call));
	memory.fds[index] = call.reply.file;
	files[index] = file_find(call.reply.file.file);
	return call.reply_fd;
}

static const struct ucma_id *pick_id(const struct step *step)
{
	const struct ucma_channel *channel = files[step->target % CHANNELS]->private;
	const struct ucma_id *picked = NULL;
	unsigned int left = step->target / CHANNELS;

	list_for_each(const struct ucma_id, id, &channel->ids, link) {
		picked = id;
		if (!left--)
			break;
	}
	return picked;
}

static struct port *first_port(u32 host)
{
	return port_at(host_netdev(host)->port);
}

/* Bit 0 picks the host, the next two the family, and the two after those a special address. */
static u16 put_address(void *to, size_t room, u8 choice)
{
	static const sa_family_t families[] = { AF_INET, AF_INET6, AF_INET6, AF_IB };
	union cma_address address = { .ib.sib_family = families[choice >> 1 & 3] };
	const struct netdev *netdev = host_netdev(choice & 1);
	struct ib_gid gid = port_gid(first_port(choice & 1), 0);
	const struct ib_gid group = { cpu_to_be64(0xff12ULL << 48), cpu_to_be64(0xef000001) };

	if (address.family == AF_IB)
		address.ib.sib_pkey = cpu_to_be16(IB_PKEY_DEFAULT);
	if (choice & BIT(3))
		cma_address_set_bytes(&address, choice & BIT(4) ? &group : &(struct ib_gid){ 0 });
	else if (address.family == AF_IB)
		cma_address_set_bytes(&address, &gid);
	else
		cma_address_set_netdev(&address, netdev, &address);
	cma_address_set_port(&address, choice & BIT(5) ? 0 : 7471);
	memcpy(to, &address, min(room, sizeof(address)));
	return cma_address_size(address.family);
}

#define PUT_ADDRESS(field) put_address(&(field), sizeof(field), choice)

static void draft_command(struct ucma_call *c, u32 command, u32 id, u8 choice)
{
	static const u16 spaces[] = { RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB, RDMA_PS_IPOIB };
	const struct rdma_ucm_conn_param param = { .qp_num = choice >> 1, .valid = !(choice & 1) };

	switch (command) {
	case RDMA_USER_CM_CMD_CREATE_ID:
		c->create_id = (struct rdma_ucm_create_id){ .uid = 1,
							    .ps = spaces[choice % 4],
							    .qp_type = choice / 4 };
		break;
	case RDMA_USER_CM_CMD_BIND_IP:
		c->bind_ip.id = id;
		PUT_ADDRESS(c->bind_ip.addr);
		break;
	case RDMA_USER_CM_CMD_BIND:
		c->bind.id = id;
		c->bind.addr_size = PUT_ADDRESS(c->bind.addr);
		break;
	case RDMA_USER_CM_CMD_RESOLVE_IP:
		c->resolve_ip.id = id;
		PUT_ADDRESS(c->resolve_ip.dst_addr);
		break;
	case RDMA_USER_CM_CMD_RESOLVE_ADDR:
		c->resolve_addr.id = id;
		c->resolve_addr.dst_size = PUT_ADDRESS(c->resolve_addr.dst_addr);
		break;
	case RDMA_USER_CM_CMD_CONNECT:
		c->connect = (struct rdma_ucm_connect){ .conn_param = param, .id = id };
		break;
	case RDMA_USER_CM_CMD_ACCEPT:
		c->accept = (struct rdma_ucm_accept){ .uid = 1, .conn_param = param, .id = id };
		break;
	case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
		c->join_ip.id = id;
		PUT_ADDRESS(c->join_ip.addr);
		break;
	case RDMA_USER_CM_CMD_JOIN_MCAST:
		c->join.id = id;
		c->join.join_flags = choice >> 7;
		c->join.addr_size = PUT_ADDRESS(c->join.addr);
		break;
	case RDMA_USER_CM_CMD_SET_OPTION:
		c->set_option = (struct rdma_ucm_set_option){ offsetof(__typeof__(memory), path),
							      id, choice & 1, choice >> 1 & 3,
							      choice & 1 ? sizeof(memory.path) :
									   choice >> 3 };
		break;
	case RDMA_USER_CM_CMD_LEAVE_MCAST:
		c->destroy.id = choice;
		break;
	case RDMA_USER_CM_CMD_MIGRATE_ID:
		c->migrate = (struct rdma_ucm_migrate_id){ .id = choice >> 2, .fd = choice % 4 };
		break;
	case UCMA_CMD_RESOLVE_IB_SERVICE:
		c->resolve_service = (struct ucma_resolve_service){ .id = id, .flags = choice };
		break;
	case UCMA_CMD_WRITE_CM_EVENT:
		c->write_event = (struct ucma_write_event){ .id = id, .event = choice };
		break;
	case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
	case RDMA_USER_CM_CMD_LISTEN:
	case RDMA_USER_CM_CMD_REJECT:
	case RDMA_USER_CM_CMD_DISCONNECT:
	case RDMA_USER_CM_CMD_NOTIFY:
		c->listen = (struct rdma_ucm_listen){ id, choice };
		break;
	default:
		c->query = (struct rdma_ucm_query){ .id = id, .option = choice };
	}
}

static void flip(void *message, size_t size, const struct step *step, const u8 *bits)
{
	for (size_t i = 0; i < step->size && step->offset + i < size; i++)
		((u8 *)message)[step->offset + i] ^= bits[i];
}

static void write_command(const struct step *step, const struct ucma_id *id, const u8 *bits)
{
	struct file *file = files[step->target % CHANNELS];
	u32 command = step->action % ACTIONS;
	struct ucma_call draft;

	memset(&draft, 0, sizeof(draft));
	draft_command(&draft, command, id ? id->handle : 0, step->choice);
	memory.header = (struct rdma_ucm_cmd_hdr){ command, sizeof(memory.body), 512 };
	memset(&memory.body, 0, sizeof(memory.body));
	memcpy(&memory.body, &draft.accept, sizeof(draft.accept));
	memory.path.flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;
	if (id && id->cma->has_path)
		memory.path.path = id->cma->path;
	flip(&memory, offsetof(__typeof__(memory), fds), step, bits);

	/* As for a read, responses to the start of memory land in the reply. */
	begin_call(OP_READ, NULL, sizeof(memory));
	memcpy(call.fetched, &memory, sizeof(memory));
	call.fetched_size = sizeof(memory);
	/* Unless the input has changed it, this one works, and shows that commands get through. */
	require(file->ops->write(file, &call) > 0 || command != RDMA_USER_CM_CMD_CREATE_ID ||
		step->size || step->choice);
}

/* From the peer of @conn; or a copy of what @conn last asked, to that peer. */
static void send_mad(const struct step *step, const struct cm_conn *conn, const u8 *bits)
{
	const struct port *port = port_at(conn->peer.port);
	struct cm_peer from = conn->peer;
	struct umad_packet mad = conn->pending;

	if (step->choice & BIT(7)) {
		from.lid = port->lid;
		port = first_port(!port_node(port)->host);
		from.port = port_id(port);
	} else {
		cm_format(&mad, UMAD_CM_ATTR_REQ + step->choice % 11, conn->tid, conn->remote_id,
			  conn->local_id);
	}
	flip(&mad, sizeof(mad), step, bits);
	cm_receive(cma_cm_of(port_node(port)), &from, &mad);
}

static void time_out(struct cma_id *id, unsigned int times)
{
	mad_timers_run(clock_now() + 60 * NS_PER_S);
	while (times-- && id && id->conn && uv_is_active((uv_handle_t *)&id->timer))
		cm_expire(id->conn);
}

static void take_step(const struct step *step, const u8 *bits)
{
	const struct ucma_id *id = pick_id(step);
	struct port *port = first_port(step->target % 2);

	switch (step->action % ACTIONS) {
	case SEND_MAD:
		if (id && id->cma->conn)
			send_mad(step, id->cma->conn, bits);
		break;
	case TIME_OUT:
		time_out(id ? id->cma : NULL, step->choice % 32);
		break;
	case PULL_CABLE:
		link_set_plugged(port, step->choice & 1);
		break;
	case REMOVE_ADAPTER:
		cma_remove_adapter(port_node(port));
		break;
	default:
		write_command(step, id, bits);
	}
	/* Steps with the top bit set leave their MADs in flight for the next. */
	if (!(step->action & BIT(7))) {
		cma_later_hurry(client.pid);
		uv_run(uv_default_loop(), UV_RUN_NOWAIT);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const u8 *end = data + size;
	int fds[CHANNELS];
	struct step step;

	if (!arena_base)
		start_daemon(2);
	client.fd_table = offsetof(__typeof__(memory), fds);
	for (unsigned int i = 0; i < CHANNELS; i++)
		fds[i] = open_channel(i);
	while ((size_t)(end - data) >= sizeof(step)) {
		memcpy(&step, data, sizeof(step));
		data += sizeof(step);
		step.size = min(step.size % 32, end - data);
		take_step(&step, data);
		data += step.size;
	}

	for (unsigned int i = 0; i < CHANNELS; i++) {
		link_set_plugged(first_port(i % 2), true);
		close(fds[i]);
		begin_call(OP_CLOSED, NULL, 0);
		call.request.file = files[i]->id;
		file_closed(&call);
	}
	uv_run(uv_default_loop(), UV_RUN_NOWAIT);
	require(list_empty(&cma_ids));
	return 0;
}
