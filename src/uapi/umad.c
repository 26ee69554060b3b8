/* umadN: each write() sends one message, and each read() yields one that has come or timed out. */
#include "uapi/umad.h"

#include "fabric/route.h"
#include "trace/failure.h"

#include <stdlib.h>
#include <string.h>

/* Past this, as on Linux, what arrives for a program that does not read is dropped. */
#define MAX_UNREAD 200000

struct umad_message {
	struct list link;
	size_t length;
	struct ib_user_mad_hdr hdr;
	u8 mad[];
};

/* A message whose end the writer may have to hear of. */
struct umad_send {
	struct list link;
	struct mad_request request;
	struct umad_agent *agent;
	struct ib_user_mad_hdr hdr;
	struct umad_hdr mad;
};

static size_t header_size(const struct umad_file *umad)
{
	return umad->has_pkey_index ? sizeof(struct ib_user_mad_hdr) :
				      sizeof(struct ib_user_mad_hdr_old);
}

static void enqueue(struct umad_file *umad, const struct ib_user_mad_hdr *hdr, const void *mad,
		    size_t length)
{
	struct umad_message *message;

	message = umad->num_unread < MAX_UNREAD ? malloc(sizeof(*message) + length) : NULL;
	if (!message)
		return;
	message->length = length;
	message->hdr = *hdr;
	memcpy(message->mad, mad, length);
	list_add_tail(&umad->unread, &message->link);
	umad->num_unread++;
	file_set_readable(umad->file, true);
}

void umad_receive(struct mad_agent *mad_agent, const struct mad_message *message)
{
	struct umad_agent *agent = container_of(mad_agent, struct umad_agent, mad);
	const struct mad_address *from = &message->from;
	struct ib_user_mad_hdr hdr = {
		.id = agent->index,
		.length = header_size(agent->file) + message->length,
		.qpn = cpu_to_be32(from->qpn),
		.lid = cpu_to_be16(from->lid),
		.sl = from->sl,
		.path_bits = from->path_bits,
		.grh_present = from->has_grh,
		.gid_index = from->gid_index,
		.hop_limit = from->hop_limit,
		.traffic_class = from->traffic_class,
		.flow_label = cpu_to_be32(from->flow_label),
		.pkey_index = from->pkey_index,
	};

	memcpy(hdr.gid, &from->gid, sizeof(hdr.gid));
	enqueue(agent->file, &hdr, message->mad, message->length);
}

static long umad_read(struct file *file, struct call *call)
{
	struct umad_file *umad = file->private;
	struct umad_message *message = list_first(&umad->unread, struct umad_message, link);
	size_t header = header_size(umad), room = call->request.length, first;
	u64 to = call->request.address;
	bool fits;

	if (room < header)
		return -EINVAL;
	if (!message)
		return -EAGAIN;
	first = min(message->length, IB_MAD_BYTES);
	if (room < header + first)
		return -EINVAL;

	/* A reader without room for it all gets the first segment, and the length to come back
	 * with. */
	fits = room >= header + message->length;
	if (copy_to_caller(call, to, &message->hdr, header) ||
	    copy_to_caller(call, to + header, message->mad, fits ? message->length : first))
		return -EFAULT;
	if (!fits)
		return -ENOSPC;

	room = header + message->length;
	list_del(&message->link);
	free(message);
	file_set_readable(file, --umad->num_unread);
	return room;
}

static void send_free(struct umad_send *send)
{
	mad_cancel(&send->request);
	list_del(&send->link);
	free(send);
}

void umad_cancel_sends(struct umad_agent *agent)
{
	list_for_each_safe(struct umad_send, send, &agent->file->sends, link)
		if (send->agent == agent)
			send_free(send);
}

/* Tools probe with directed routes, and peers may be silent. But a LID should be in reach. */
static void explain_timeout(const struct umad_send *send)
{
	const struct umad_file *umad = send->agent->file;
	struct failure failure = {
		.kind = FAILURE_DROP,
		.host = umad->file->host,
		.pid = umad->file->pid,
	};
	int pkey = port_pkey(umad->port, send->hdr.pkey_index % PORT_PKEYS);
	char end[sizeof(failure.cause.detail)];
	struct route route;

	if (send->mad.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
	    route_find(&route, umad->port, be16_to_cpu(send->hdr.lid),
		       mad_class_is_smp(send->mad.mgmt_class) ? ROUTE_SMP : pkey))
		return;
	cause_set(&failure.cause, "no-route", "%s", route_describe_end(&route, end, sizeof(end)));
	failure_record(&failure, "umad_send", strerror(ETIMEDOUT));
}

/* Of all the ways that a send can end, Linux reports only a response and a timeout. */
static void send_done(struct mad_request *request, int err, const struct mad_message *response)
{
	struct umad_send *send = container_of(request, struct umad_send, request);

	if (response) {
		umad_receive(&send->agent->mad, response);
	} else if (err == -ETIMEDOUT) {
		send->hdr.status = ETIMEDOUT;
		enqueue(send->agent->file, &send->hdr, &send->mad, sizeof(send->mad));
		explain_timeout(send);
	}
	send_free(send);
}

static bool same_destination(const struct ib_user_mad_hdr *a, const struct ib_user_mad_hdr *b)
{
	if (a->grh_present && b->grh_present)
		return !memcmp(a->gid, b->gid, sizeof(a->gid));
	return !a->grh_present && !b->grh_present && a->lid == b->lid;
}

static bool is_duplicate(const struct umad_file *umad, const struct ib_user_mad_hdr *hdr,
			 const struct umad_hdr *mad)
{
	list_for_each(struct umad_send, send, &umad->sends, link)
		if (send->mad.tid == mad->tid && send->mad.mgmt_class == mad->mgmt_class &&
		    mad_is_response(&send->mad) == mad_is_response(mad) &&
		    (!mad_is_response(mad) || same_destination(&send->hdr, hdr)))
			return true;
	return false;
}

/* Whatever Q_Key the writer names, Linux sends QP1's own. */
static struct mad_address address_of(const struct ib_user_mad_hdr *hdr)
{
	struct mad_address to = {
		.qpn = be32_to_cpu(hdr->qpn),
		.flow_label = be32_to_cpu(hdr->flow_label),
		.lid = be16_to_cpu(hdr->lid),
		.pkey_index = hdr->pkey_index,
		.sl = hdr->sl,
		.path_bits = hdr->path_bits,
		.has_grh = hdr->grh_present,
		.gid_index = hdr->gid_index,
		.hop_limit = hdr->hop_limit,
		.traffic_class = hdr->traffic_class,
	};

	memcpy(&to.gid, hdr->gid, sizeof(to.gid));
	return to;
}

static int post(struct umad_agent *agent, const struct ib_user_mad_hdr *hdr, const union mad *mad,
		size_t length)
{
	struct mad_address to = address_of(hdr);
	struct umad_file *umad = agent->file;
	struct umad_send *send;
	int err;

	if (!hdr->timeout_ms && !(agent->mad.rmpp && mad_is_rmpp(mad)))
		return mad_post(&agent->mad, umad->port, &to, mad, length, NULL);

	send = malloc(sizeof(*send));
	if (!send)
		return -ENOMEM;
	*send = (struct umad_send){
		.request = { hdr->timeout_ms, hdr->retries, send_done, NULL },
		.agent = agent,
		.hdr = *hdr,
		.mad = mad->hdr,
	};
	list_add_tail(&umad->sends, &send->link);
	err = mad_post(&agent->mad, umad->port, &to, mad, length, &send->request);
	if (err)
		send_free(send);
	return err;
}

static int send_message(struct call *call, struct umad_agent *agent,
			const struct ib_user_mad_hdr *hdr, union mad *mad, size_t length)
{
	/* An agent that does RMPP itself sends many packets in one transaction. */
	bool raw_segment = !agent->mad.rmpp && mad_is_rmpp(mad);
	int err;

	if (length > IB_MAD_BYTES && !(agent->mad.rmpp && mad_is_rmpp(mad)))
		return call_refuse(call, "umad_send", -EINVAL, "too-long",
				   "a MAD of %zu bytes needs RMPP, active and left to the kernel",
				   length);
	if (!mad_is_response(&mad->hdr))
		mad->hdr.tid = mad_agent_tid(&agent->mad, be64_to_cpu(mad->hdr.tid));
	if (!raw_segment && is_duplicate(agent->file, hdr, &mad->hdr))
		return -EINVAL;

	err = post(agent, hdr, mad, length);
	if (err == -EINVAL)
		return call_refuse(
			call, "umad_send", err, "bad-address",
			"port %u cannot send it: check its directed route, GID index and length",
			agent->file->port->num);
	return err;
}

static long umad_write(struct file *file, struct call *call)
{
	struct umad_file *umad = file->private;
	size_t header = header_size(umad), length = call->request.length - header;
	struct ib_user_mad_hdr hdr = {};
	union mad *mad;
	int err;

	if (call->request.length < header + RMPP_HEADER_BYTES || length > MAD_MAX_MESSAGE_BYTES)
		return call_refuse(call, "umad_send", -EINVAL, "bad-length",
				   "a message has from %u to %u bytes after its header",
				   RMPP_HEADER_BYTES, MAD_MAX_MESSAGE_BYTES);
	if (copy_from_caller(call, &hdr, call->request.address, header))
		return -EFAULT;
	if (hdr.id >= UMAD_MAX_AGENTS || !umad->agents[hdr.id])
		return call_refuse(call, "umad_send", -EINVAL, "unknown-agent",
				   "agent %u is not registered", hdr.id);

	mad = malloc(max(length, sizeof(*mad)));
	if (!mad)
		return -ENOMEM;
	err = copy_from_caller(call, mad, call->request.address + header, length) ?:
		      send_message(call, umad->agents[hdr.id], &hdr, mad, length);
	free(mad);
	mad_flush();
	return err ?: (long)call->request.length;
}

static int umad_open(struct file *file, struct call *call, unsigned int index)
{
	struct umad_file *umad = calloc(1, sizeof(*umad));

	if (!umad)
		return -ENOMEM;
	umad->file = file;
	umad->port = umad_port(file->host, index);
	list_init(&umad->sends);
	list_init(&umad->unread);
	file->private = umad;
	return 0;
}

static void umad_release(struct file *file)
{
	struct umad_file *umad = file->private;

	for (unsigned int i = 0; i < UMAD_MAX_AGENTS; i++)
		if (umad->agents[i])
			umad_agent_free(umad->agents[i]);
	list_for_each_safe(struct umad_message, message, &umad->unread, link)
		free(message);
	free(umad);
}

static const struct file_ops umad_ops = {
	.kind = FILE_OTHER,
	.read = umad_read,
	.write = umad_write,
	.ioctl = umad_ioctl,
	.release = umad_release,
};

struct port *umad_file_port(const struct file *file)
{
	return file->ops == &umad_ops ? ((struct umad_file *)file->private)->port : NULL;
}

static const struct device_type umad_type = {
	.name = "umad",
	.first_minor = UMAD_FIRST_MINOR,
	.count = umad_count,
	.open = umad_open,
	.ops = &umad_ops,
};
DEVICE_TYPE(umad_type);
