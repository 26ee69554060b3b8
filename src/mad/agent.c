/* Who is registered for what. */
#include "mad/agent.h"

#define BUCKETS 256

/* Linux's tables end here. Its limit on classes is 0x50, with directed SMPs moved to slot 0. */
#define CLASS_VERSIONS 0x83
#define CLASSES 0x50
#define OUIS_PER_CLASS 8

static struct list by_id[BUCKETS], by_port[BUCKETS];
static LIST(on_every_adapter);

static struct list *bucket(struct list *table, u32 key)
{
	struct list *head = &table[key % BUCKETS];

	if (!head->next)
		list_init(head);
	return head;
}

static struct list *port_bucket(const struct port *port)
{
	return port ? bucket(by_port, port_id(port)) : &on_every_adapter;
}

static bool serves(const struct mad_agent *agent, const struct port *port)
{
	return agent->port ? agent->port == port : port_node(port)->type == NODE_CA;
}

static bool speaks(const struct mad_agent *agent, u8 mgmt_class, u8 version, u32 oui)
{
	return agent->mgmt_class == mgmt_class && agent->class_version == version &&
	       (!mad_class_has_oui(mgmt_class) || agent->oui == oui);
}

static bool clashes(const struct mad_agent *agent, const struct list *others)
{
	list_for_each(struct mad_agent, other, others, on_port) {
		if (other->yields || (agent->port && !serves(other, agent->port)))
			continue;
		if (speaks(other, agent->mgmt_class, agent->class_version, agent->oui) &&
		    ((other->methods[0] & agent->methods[0]) ||
		     (other->methods[1] & agent->methods[1])))
			return true;
	}
	return false;
}

static bool methods_taken(const struct mad_agent *agent)
{
	if (clashes(agent, &on_every_adapter))
		return true;
	if (agent->port)
		return clashes(agent, port_bucket(agent->port));
	for (u32 i = 0; i < BUCKETS; i++)
		if (clashes(agent, bucket(by_port, i)))
			return true;
	return false;
}

static bool makes_sense(const struct mad_agent *agent)
{
	u8 mgmt_class = agent->mgmt_class;

	if (!mgmt_class)
		return true;
	return (mgmt_class < CLASSES || mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) &&
	       agent->class_version < CLASS_VERSIONS &&
	       (agent->oui || !mad_class_has_oui(mgmt_class)) &&
	       (!agent->rmpp || rmpp_data_offset(mgmt_class));
}

static bool has_room_for_oui(const struct mad_agent *agent)
{
	u32 ouis[OUIS_PER_CLASS] = { agent->oui }, count = 1;

	for (u32 i = 0; i < BUCKETS; i++) {
		list_for_each(struct mad_agent, other, bucket(by_id, i), by_id) {
			u32 at = 0;

			if (other->port != agent->port ||
			    !speaks(other, agent->mgmt_class, agent->class_version, other->oui))
				continue;
			while (at < count && ouis[at] != other->oui)
				at++;
			if (at == OUIS_PER_CLASS)
				return false;
			if (at == count)
				ouis[count++] = other->oui;
		}
	}
	return true;
}

int mad_register(struct mad_agent *agent)
{
	static u32 last_id;
	bool takes_requests = agent->mgmt_class && (agent->methods[0] || agent->methods[1]);

	if (!makes_sense(agent) || (takes_requests && !agent->yields && methods_taken(agent)))
		return -EINVAL;
	if (mad_class_has_oui(agent->mgmt_class) && !has_room_for_oui(agent))
		return -ENOMEM;

	agent->id = ++last_id;
	agent->num_transfers = 0;
	list_init(&agent->sends);
	list_init(&agent->transfers);
	list_init(&agent->on_port);
	list_add_tail(bucket(by_id, agent->id), &agent->by_id);
	if (takes_requests)
		list_add_tail(port_bucket(agent->port), &agent->on_port);
	return 0;
}

void mad_unregister(struct mad_agent *agent)
{
	list_del(&agent->by_id);
	list_del(&agent->on_port);
	sends_cancel_all(agent);
	transfers_cancel_all(agent);
}

__be64 mad_new_tid(const struct mad_agent *agent)
{
	static u32 last;

	return mad_agent_tid(agent, ++last);
}

static struct mad_agent *find_requester(const struct port *port, u32 id)
{
	list_for_each(struct mad_agent, agent, bucket(by_id, id), by_id)
		if (agent->id == id && (!agent->port || agent->port == port))
			return agent;
	return NULL;
}

static struct mad_agent *find_server(const struct port *port, const union mad *mad)
{
	const struct list *lists[] = { port_bucket(port), &on_every_adapter };
	const struct umad_hdr *hdr = &mad->hdr;
	const u8 *oui = mad->vendor.oui;
	struct mad_agent *last_resort = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		list_for_each(struct mad_agent, agent, lists[i], on_port) {
			if (!serves(agent, port) ||
			    !speaks(agent, hdr->mgmt_class, hdr->class_version,
				    oui[0] << 16 | oui[1] << 8 | oui[2]) ||
			    !(agent->methods[hdr->method / 64] & MAD_METHOD(hdr->method % 64)))
				continue;
			if (!agent->yields)
				return agent;
			last_resort = agent;
		}
	}
	return last_resort;
}

struct mad_agent *agent_find(const struct port *port, const union mad *mad)
{
	if (mad_is_response(&mad->hdr))
		return find_requester(port, be64_to_cpu(mad->hdr.tid) >> 32);
	return find_server(port, mad);
}
