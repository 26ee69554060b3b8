/* The daemon's part of `ibweave status --json`. Its fields are promised: add, but never rename. */
#include "base/heap.h"
#include "cma/cma.h"
#include "daemon/command.h"
#include "daemon/daemon.h"
#include "ipc/socket.h"
#include "mem/mkey.h"
#include "net/eth/gid_table.h"
#include "net/names.h"
#include "objects/cq.h"
#include "objects/qp.h"
#include "shm/pid.h"
#include "uapi/client.h"

#include <unistd.h>

static json_t *device_json(u32 node)
{
	return json_string(node_at(node)->name);
}

static json_t *qp_json(const struct qp *qp)
{
	return json_pack("{s:i, s:o, s:s, s:s, s:i, s:i, s:i, s:i, s:b, s:s?, s:i}", "qpn",
			 qp->number, "device", device_json(qp->node), "type",
			 qp_type_name(qp->type), "state", qp_state_name(qp_state(qp)), "dest_lid",
			 qp->path.av.dlid, "dest_qpn", qp->dest_qpn, "send_cq", qp->send_cq,
			 "recv_cq", qp->recv_cq, "devx", qp->is_devx, "dest_gid",
			 qp->path.av.is_global ? roce_gid_name(&qp->path.av.dgid).text : NULL,
			 "sgid_index", qp->path.av.sgid_index);
}

static json_t *cq_json(const struct cq *cq)
{
	return json_pack("{s:i, s:o, s:i, s:b, s:b}", "cqn", cq->number, "device",
			 device_json(cq->node), "size", cq->ring.buffer.nent - 1, "overrun",
			 cq->overrun, "devx", cq->channel == CQ_SUBSCRIBERS);
}

static json_t *mr_json(const struct mkey *region)
{
	return json_pack("{s:I, s:o, s:I, s:I, s:I, s:s?}", "lkey", (json_int_t)region->key,
			 "device", device_json(region->node), "address",
			 (json_int_t)region->address, "length",
			 (json_int_t)min(region->length, INT64_MAX), "pinned",
			 (json_int_t)pins_bytes(&region->pins, region->address, region->length),
			 "unpinned", unpinned_name(region->pins.unpinned));
}

static json_t *processes_json(void)
{
	static json_t *by_slot[PROCESS_SLOTS];
	json_t *processes = json_array();
	const struct mkey *mkey = NULL;
	const struct qp *qp = NULL;
	const struct cq *cq = NULL;

	list_for_each(struct client, client, &clients, link) {
		json_t *process =
			json_pack("{s:i, s:o, s:s, s:[], s:[], s:[]}", "pid",
				  pid_local(client->pid), "name", json_text(client->name), "host",
				  host_at(client->host)->name, "qps", "cqs", "mrs");

		by_slot[client->shared->number % PROCESS_SLOTS] = process;
		json_array_append_new(processes, process);
	}
	while ((qp = record_next(RECORD_QP, qp)))
		if (client_find(qp->owner))
			json_array_append_new(
				json_object_get(by_slot[qp->owner % PROCESS_SLOTS], "qps"),
				qp_json(qp));
	while ((cq = record_next(RECORD_CQ, cq)))
		if (client_find(cq->owner))
			json_array_append_new(
				json_object_get(by_slot[cq->owner % PROCESS_SLOTS], "cqs"),
				cq_json(cq));
	while ((mkey = record_next(RECORD_MKEY, mkey)))
		if (mkey->type == MKEY_REGION && mkey->valid && client_find(mkey->space))
			json_array_append_new(
				json_object_get(by_slot[mkey->space % PROCESS_SLOTS], "mrs"),
				mr_json(mkey));
	return processes;
}

static json_t *cm_id_json(const struct cma_id *id)
{
	json_t *groups = json_array();

	list_for_each(const struct cma_join, join, &id->joins, on_id)
		if (join->joined)
			json_array_append_new(groups, json_string(cma_gid_name(&join->mgid).text));
	return json_pack("{s:i, s:s, s:s, s:s, s:s, s:i, s:s, s:i, s:o}", "pid", pid_local(id->pid),
			 "host", host_at(id->host)->name, "state", cma_state_name(id), "port_space",
			 cma_port_space_name(id->port_space), "address",
			 cma_address_name(&id->src).text, "port", cma_address_port(&id->src),
			 "peer_address", cma_address_name(&id->dst).text, "peer_port",
			 cma_address_port(&id->dst), "groups", groups);
}

static json_t *cm_ids_json(void)
{
	json_t *ids = json_array();

	list_for_each(const struct cma_id, id, &cma_ids, link)
		json_array_append_new(ids, cm_id_json(id));
	return ids;
}

static json_t *status(struct command_call *call)
{
	return json_pack("{s:s, s:s, s:i, s:I, s:o, s:o}", "fabric", daemon_state.name, "version",
			 ibweave_version, "pid", getpid(), "shared_bytes",
			 (json_int_t)heap_in_use(), "processes", processes_json(), "cm_ids",
			 cm_ids_json());
}
DAEMON_COMMAND("status", status);
