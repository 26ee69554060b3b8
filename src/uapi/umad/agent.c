/* umadN's ioctls, which register agents. */
#include "uapi/umad/umad.h"

#include <stdlib.h>
#include <string.h>

#define OUI_MASK 0xffffff

static int refuse(struct call *call, const char *rule, const struct ib_user_mad_reg_req2 *request,
		  const char *why)
{
	return call_refuse(call, "umad_register", -EINVAL, rule, "class %#x, version %u: %s",
			   request->mgmt_class, request->mgmt_class_version, why);
}

static int check(struct call *call, const struct ib_user_mad_reg_req2 *request)
{
	u8 mgmt_class = request->mgmt_class;

	if (request->qpn > IB_QPN_GSI ||
	    (mgmt_class && mad_class_is_smp(mgmt_class) != !request->qpn))
		return refuse(call, "wrong-qp", request,
			      "the subnet management classes belong on QP0, and all others on QP1");
	if (request->rmpp_version > UMAD_RMPP_VERSION ||
	    (request->rmpp_version && mgmt_class && !rmpp_data_offset(mgmt_class)))
		return refuse(call, "no-rmpp", request, "it has no RMPP of that version");
	if (!mgmt_class && (request->flags & IB_USER_MAD_USER_RMPP))
		return refuse(call, "no-rmpp", request,
			      "an agent that does RMPP itself needs a class");
	if ((mgmt_class && request->oui > OUI_MASK) ||
	    (mad_class_has_oui(mgmt_class) && !request->oui))
		return refuse(call, "bad-oui", request, "it needs an OUI from 1 to 0xffffff");
	return 0;
}

/* Stores the new agent's number at the start of the caller's request. */
static int add_agent(struct umad_file *umad, struct call *call,
		     const struct ib_user_mad_reg_req2 *request)
{
	struct umad_agent *agent;
	u32 index = 0;
	int err = check(call, request);

	if (err)
		return err;
	if (!request->qpn && port_is_ethernet(umad->port))
		return call_refuse(
			call, "umad_register", -EPROTONOSUPPORT, "no-qp0",
			"an Ethernet port has no QP0, and its fabric no subnet management");
	while (index < UMAD_MAX_AGENTS && umad->agents[index])
		index++;
	if (index == UMAD_MAX_AGENTS)
		return call_refuse(call, "umad_register", -ENOMEM, "too-many-agents",
				   "an open umad device holds %u agents at most", UMAD_MAX_AGENTS);
	agent = malloc(sizeof(*agent));
	if (!agent)
		return -ENOMEM;

	*agent = (struct umad_agent){
		.mad = {
			.port = umad->port,
			.mgmt_class = request->mgmt_class,
			.class_version = request->mgmt_class_version,
			.oui = request->oui,
			.methods = { request->method_mask[0], request->method_mask[1] },
			.rmpp = request->rmpp_version && !(request->flags & IB_USER_MAD_USER_RMPP),
			.receive = umad_receive,
		},
		.file = umad,
		.index = index,
		.qpn = request->qpn,
		.has_rmpp_version = request->rmpp_version,
	};
	err = mad_register(&agent->mad);
	if (err) {
		free(agent);
		if (err == -ENOMEM)
			return call_refuse(call, "umad_register", err, "bad-oui",
					   "class %#x already has as many OUIs as a port can",
					   request->mgmt_class);
		return refuse(
			call, "method-taken", request,
			"another agent on the port has one of its methods, or the class or version is out of range");
	}
	umad->agents[index] = agent;
	err = copy_to_caller(call, call->request.address, &index, sizeof(index));
	if (err)
		umad_agent_free(agent);
	return err;
}

static int register_agent(struct umad_file *umad, struct call *call)
{
	struct ib_user_mad_reg_req2 request;
	struct ib_user_mad_reg_req old;
	int err = copy_from_caller(call, &old, call->request.address, sizeof(old));

	if (err)
		return err;
	request = (struct ib_user_mad_reg_req2){
		.qpn = old.qpn,
		.mgmt_class = old.mgmt_class,
		.mgmt_class_version = old.mgmt_class_version,
		.oui = old.oui[0] << 16 | old.oui[1] << 8 | old.oui[2],
		.rmpp_version = old.rmpp_version,
	};
	memcpy(request.method_mask, old.method_mask, sizeof(request.method_mask));
	err = add_agent(umad, call, &request);
	if (!err)
		umad->has_registered = true;
	return err;
}

static int register_agent2(struct umad_file *umad, struct call *call)
{
	static const u32 known_flags = IB_USER_MAD_REG_FLAGS_CAP;
	struct ib_user_mad_reg_req2 request;
	int err = copy_from_caller(call, &request, call->request.address, sizeof(request));

	if (err)
		return err;
	/* This is how a program asks which flags there are. */
	if (request.flags & ~known_flags) {
		u64 flags = call->request.address + offsetof(struct ib_user_mad_reg_req2, flags);

		return copy_to_caller(call, flags, &known_flags, sizeof(known_flags)) ?: -EINVAL;
	}

	err = add_agent(umad, call, &request);
	if (!err && !umad->has_registered)
		umad->has_registered = umad->has_pkey_index = true;
	return err;
}

void umad_agent_free(struct umad_agent *agent)
{
	umad_cancel_sends(agent);
	mad_unregister(&agent->mad);
	agent->file->agents[agent->index] = NULL;
	free(agent);
}

static int unregister_agent(struct umad_file *umad, struct call *call)
{
	u32 index;
	int err = copy_from_caller(call, &index, call->request.address, sizeof(index));

	if (err)
		return err;
	if (index >= UMAD_MAX_AGENTS || !umad->agents[index])
		return -EINVAL;
	umad_agent_free(umad->agents[index]);
	return 0;
}

long umad_ioctl(struct file *file, struct call *call)
{
	struct umad_file *umad = file->private;

	switch ((u32)call->request.argument) {
	case IB_USER_MAD_REGISTER_AGENT:
		return register_agent(umad, call);
	case IB_USER_MAD_REGISTER_AGENT2:
		return register_agent2(umad, call);
	case IB_USER_MAD_UNREGISTER_AGENT:
		return unregister_agent(umad, call);
	case IB_USER_MAD_ENABLE_PKEY:
		if (umad->has_registered)
			return -EINVAL;
		umad->has_pkey_index = true;
		return 0;
	default:
		return -ENOTTY;
	}
}
