/* What a program sends through umadN, until it is answered or has timed out. */
#include "debug/failure.h"
#include "ipc/report.h"
#include "net/ib/route.h"
#include "uapi/umad/umad.h"

#include <stdlib.h>
#include <string.h>

/* For a request that its own port answers, if the writer has set no timeout. */
#define LOCAL_TIMEOUT_MS 1000

/* A message whose end the writer may have to hear of. */
struct umad_send {
	struct list link;
	struct mad_request request;
	struct umad_agent *agent;
	struct ib_user_mad_hdr hdr;
	struct umad_hdr mad;
};

static void send_free(struct umad_send *send)
{
	mad_cancel(&send->request);
	list_del(&send->link);
	free(send);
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

/* libibmad's own timeout is as long as ours, so a tool may give up and exit just before that. */
void umad_cancel_sends(struct umad_agent *agent)
{
	list_for_each_safe(struct umad_send, send, &agent->file->sends, link) {
		if (send->agent != agent)
			continue;
		explain_timeout(send);
		send_free(send);
	}
}

/* Of all the ways that a send can end, Linux reports only a response and a timeout. */
static void send_done(struct mad_request *request, int err, const struct mad_message *response)
{
	struct umad_send *send = container_of(request, struct umad_send, request);

	if (response) {
		umad_receive(&send->agent->mad, response);
	} else if (err == -ETIMEDOUT && send->hdr.timeout_ms) {
		send->hdr.status = ETIMEDOUT;
		umad_enqueue(send->agent->file, &send->hdr, &send->mad, sizeof(send->mad));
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

/* Linux hands an SMP of no hops straight to the firmware, and its answer straight back. */
static bool is_local(const union mad *mad)
{
	return mad->hdr.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE && !mad->smp.hop_cnt &&
	       be16_to_cpu(mad->smp.dr_slid) == IB_LID_PERMISSIVE &&
	       be16_to_cpu(mad->smp.dr_dlid) == IB_LID_PERMISSIVE;
}

/* Linux sends from the agent's QP to the one that is named, and the MAD is lost at the far end. */
static void explain_wrong_qp(const struct umad_agent *agent, u32 dest_qpn, u8 mgmt_class)
{
	const struct file *file = agent->file->file;
	struct failure failure = { .kind = FAILURE_DROP, .host = file->host, .pid = file->pid };
	bool smp = mad_class_is_smp(mgmt_class);

	if (agent->qpn ? dest_qpn > IB_QPN_GSI || (dest_qpn && !smp) : !dest_qpn && smp)
		return;
	cause_set(
		&failure.cause, "wrong-qp",
		"a MAD of class %#x goes from QP%d to QP%d, but agent %u sent it from QP%u to QP%u",
		mgmt_class, !smp, !smp, agent->index, agent->qpn, dest_qpn);
	failure_record(&failure, "umad_send", "dropped");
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
	u32 timeout_ms = hdr->timeout_ms;
	struct umad_send *send;
	int err;

	if (!is_local(mad)) {
		to.source = agent->qpn ? MAD_FROM_QP1 : MAD_FROM_QP0;
		explain_wrong_qp(agent, to.qpn & IB_QPN_MASK, mad->hdr.mgmt_class);
	} else if (!timeout_ms && !mad_is_response(&mad->hdr)) {
		timeout_ms = LOCAL_TIMEOUT_MS;
	}
	if (!timeout_ms && !(agent->mad.rmpp && mad_is_rmpp(mad)))
		return mad_post(&agent->mad, umad->port, &to, mad, length, NULL);

	send = malloc(sizeof(*send));
	if (!send)
		return -ENOMEM;
	*send = (struct umad_send){
		.request = { timeout_ms, hdr->retries, send_done, NULL },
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

/* Returns -EEXIST for a transaction that is under way already. */
static int send_message(struct umad_agent *agent, const struct ib_user_mad_hdr *hdr, union mad *mad,
			size_t length)
{
	/* An agent that does RMPP itself sends many packets in one transaction. */
	bool raw_segment = !agent->mad.rmpp && mad_is_rmpp(mad);

	if (!mad_is_response(&mad->hdr))
		mad->hdr.tid = mad_agent_tid(&agent->mad, be64_to_cpu(mad->hdr.tid));
	if (!raw_segment && is_duplicate(agent->file, hdr, &mad->hdr))
		return -EEXIST;
	return post(agent, hdr, mad, length);
}

static struct umad_agent *find_agent(const struct umad_file *umad, u32 index)
{
	return index < UMAD_MAX_AGENTS ? umad->agents[index] : NULL;
}

static void take_report(const void *data)
{
	struct umad_report report = *(const struct umad_report *)data;
	struct file *file = file_find(report.file);
	struct umad_record *record = &report.record;
	struct umad_agent *agent;

	if (!file || file->ops->kind != FILE_UMAD)
		return;
	agent = find_agent(file->private, record->hdr.id);
	if (agent)
		send_message(agent, &record->hdr, &record->mad, sizeof(record->mad));
}
ON_REPORT(REPORT_UMAD, take_report);

static int send_for_caller(struct call *call, struct umad_agent *agent,
			   const struct ib_user_mad_hdr *hdr, union mad *mad, size_t length)
{
	size_t headers = rmpp_data_offset(mad->hdr.mgmt_class);
	int err;

	if (length < headers)
		return call_refuse(
			call, "umad_send", -EINVAL, "bad-length",
			"a MAD of class %#x has %zu bytes of headers, and this is of %zu",
			mad->hdr.mgmt_class, headers, length);
	if (agent->has_rmpp_version && !headers)
		return call_refuse(call, "umad_send", -EINVAL, "no-rmpp",
				   "agent %u has an RMPP version, and class %#x has no RMPP",
				   agent->index, mad->hdr.mgmt_class);
	/* The RMPP header is the MAD layer's, and it leaves one that is not active as zeros. */
	if (agent->mad.rmpp && !mad_is_rmpp(mad))
		mad->rmpp.rmpp_hdr = (struct umad_rmpp_hdr){ 0 };
	if (length > IB_MAD_BYTES && !(agent->mad.rmpp && mad_is_rmpp(mad)))
		return call_refuse(call, "umad_send", -EINVAL, "too-long",
				   "a MAD of %zu bytes needs RMPP, active and left to the kernel",
				   length);
	err = send_message(agent, hdr, mad, length);
	if (err == -EINVAL)
		return call_refuse(
			call, "umad_send", err, "bad-address",
			"port %u cannot send it: check its directed route, GID index and length",
			agent->file->port->num);
	/*
	 * A server that answers a repeated request again is not at fault, so this leaves no record.
	 */
	return err == -EEXIST ? -EINVAL : err;
}

/* What an agent with an RMPP version may send depends on the class, so it must always ask. */
static void permit_reports(const struct umad_agent *agent, struct call *call)
{
	const struct umad_file *umad = agent->file;
	bool plain = umad->has_pkey_index && !agent->has_rmpp_version;
	struct umad_permit permit = { plain ? umad->port->num : 0 };

	memcpy(call->reply_data, &permit, sizeof(permit));
	call->reply_size = sizeof(permit);
}

long umad_write(struct file *file, struct call *call)
{
	struct umad_file *umad = file->private;
	size_t header = umad_header_size(umad), length = call->request.length - header;
	struct ib_user_mad_hdr hdr = {};
	union mad *mad;
	int err;

	if (call->request.length < header + RMPP_HEADER_BYTES || length > MAD_MAX_MESSAGE_BYTES)
		return call_refuse(call, "umad_send", -EINVAL, "bad-length",
				   "a message has from %u to %u bytes after its header",
				   RMPP_HEADER_BYTES, MAD_MAX_MESSAGE_BYTES);
	if (copy_from_caller(call, &hdr, call->request.address, header))
		return -EFAULT;
	if (!find_agent(umad, hdr.id))
		return call_refuse(call, "umad_send", hdr.id < UMAD_MAX_AGENTS ? -EIO : -EINVAL,
				   "unknown-agent", "agent %u is not registered", hdr.id);

	mad = calloc(1, max(length, sizeof(*mad)));
	if (!mad)
		return -ENOMEM;
	err = copy_from_caller(call, mad, call->request.address + header, length) ?:
		      send_for_caller(call, umad->agents[hdr.id], &hdr, mad, length);
	free(mad);
	mad_flush();
	permit_reports(umad->agents[hdr.id], call);
	return err ?: (long)call->request.length;
}
