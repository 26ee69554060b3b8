/* What `ibweave status --json` prints. Its fields are promised: add, but never rename. */
#include "agents/cma.h"
#include "base/heap.h"
#include "daemon/command.h"
#include "daemon/daemon.h"
#include "fabric/names.h"
#include "objects/cq.h"
#include "objects/qp.h"
#include "proto/socket.h"
#include "uapi/client.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <unistd.h>

static json_t *json_guid(u64 guid)
{
	return json_sprintf("0x%016" PRIx64, guid);
}

static json_t *port_json(const struct port *port)
{
	return json_pack("{s:i, s:o, s:i, s:s, s:s, s:i, s:s}", "port", port->num, "guid",
			 json_guid(port->guid), "lid", port->lid, "state",
			 port_state_name(port->state), "physical_state",
			 port_phys_state_name(port->phys_state), "width", port->width, "speed",
			 link_speed_name(port->speed));
}

static json_t *adapter_json(const struct node *adapter)
{
	json_t *ports = json_array();

	for_each_port(port, adapter)
		json_array_append_new(ports, port_json(port));
	return json_pack("{s:o, s:o, s:o, s:o}", "name",
			 json_sprintf("mlx5_%u", adapter_index(adapter)), "guid",
			 json_guid(adapter->guid), "description", json_text(adapter->description),
			 "ports", ports);
}

static json_t *hosts_json(void)
{
	json_t *hosts = json_array();

	for (u32 id = 0; id < fabric()->num_hosts; id++) {
		const struct host *host = host_at(id);
		struct in_addr address = { htonl(host_address(id)) };
		json_t *adapters = json_array();

		for (u32 i = 0; i < host->num_adapters; i++)
			json_array_append_new(adapters, adapter_json(host_adapter(host, i)));
		json_array_append_new(hosts,
				      json_pack("{s:s, s:s, s:o}", "name", host->name, "address",
						inet_ntoa(address), "adapters", adapters));
	}
	return hosts;
}

static json_t *switches_json(void)
{
	json_t *switches = json_array();

	for_each_node(node)
		if (node->type == NODE_SWITCH)
			json_array_append_new(switches,
					      json_pack("{s:o, s:o, s:i, s:i}", "description",
							json_text(node->description), "guid",
							json_guid(node->guid), "lid",
							node_port(node, 0)->lid, "ports",
							node->num_ports));
	return switches;
}

static json_t *link_end_json(const struct port *port)
{
	const struct node *node = port_node(port);

	return json_pack("{s:o, s:o, s:i}", "node", json_text(node->description), "guid",
			 json_guid(node->guid), "port", port->num);
}

static json_t *links_json(void)
{
	json_t *links = json_array();

	for (u32 id = 1; id < fabric()->num_ports; id++) {
		const struct port *port = port_at(id);

		if (port->peer > id)
			json_array_append_new(
				links, json_pack("{s:o, s:o, s:s}", "from", link_end_json(port),
						 "to", link_end_json(port_at(port->peer)), "state",
						 port_state_name(port->state)));
	}
	return links;
}

static json_t *device_json(u32 node)
{
	return json_sprintf("mlx5_%u", adapter_index(node_at(node)));
}

static json_t *qp_json(const struct qp *qp)
{
	return json_pack("{s:i, s:o, s:s, s:s, s:i, s:i, s:i, s:i}", "qpn", qp->number, "device",
			 device_json(qp->node), "type", qp_type_name(qp->type), "state",
			 qp_state_name(qp_state(qp)), "dest_lid", qp->path.av.dlid, "dest_qpn",
			 qp->dest_qpn, "send_cq", qp->send_cq, "recv_cq", qp->recv_cq);
}

static json_t *cq_json(const struct cq *cq)
{
	return json_pack("{s:i, s:o, s:i, s:b}", "cqn", cq->number, "device", device_json(cq->node),
			 "size", cq->ring.buffer.nent - 1, "overrun", cq->overrun);
}

static json_t *processes_json(void)
{
	static json_t *by_slot[PROCESS_SLOTS];
	json_t *processes = json_array();
	const struct qp *qp = NULL;
	const struct cq *cq = NULL;

	list_for_each(struct client, client, &clients, link) {
		json_t *process = json_pack("{s:i, s:o, s:s, s:[], s:[]}", "pid", client->pid,
					    "name", json_text(client->name), "host",
					    host_at(client->host)->name, "qps", "cqs");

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
	return processes;
}

static json_t *cm_id_json(const struct cma_id *id)
{
	json_t *groups = json_array();

	list_for_each(const struct cma_join, join, &id->joins, on_id)
		if (join->joined && join->group)
			json_array_append_new(groups, json_string(cma_gid_name(&join->mgid).text));
	return json_pack("{s:i, s:s, s:s, s:s, s:s, s:i, s:s, s:i, s:o}", "pid", id->pid, "host",
			 host_at(id->host)->name, "state", cma_state_name(id), "port_space",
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
	return json_pack("{s:s, s:s, s:i, s:I, s:o, s:o, s:o, s:o, s:o}", "fabric",
			 daemon_state.name, "version", ibweave_version, "pid", getpid(),
			 "shared_bytes", (json_int_t)heap_in_use(), "hosts", hosts_json(),
			 "switches", switches_json(), "links", links_json(), "processes",
			 processes_json(), "cm_ids", cm_ids_json());
}
DAEMON_COMMAND("status", status);
