/*
 * rdma_cm ids: addresses, port spaces, paths and groups, on top of the connection manager and the
 * SA. States, errors and events are those of Linux's cma.
 *
 * Functions return 0 or -errno. Those that take @why fill it in if the error is one that a user
 * would want explained, rather than one that libraries provoke as a matter of course.
 */
#pragma once

#include "cm/cm.h"
#include "cma/address.h"
#include "cma/later.h"
#include "debug/failure.h"
#include "mad/mad.h"
#include "wire/sa.h"

#include <uv.h>

/* enum rdma_cm_event_type, whose header cannot be included beside the kernel's. */
enum cma_event_type {
	CMA_ADDR_RESOLVED,
	CMA_ADDR_ERROR,
	CMA_ROUTE_RESOLVED,
	CMA_ROUTE_ERROR,
	CMA_CONNECT_REQUEST,
	CMA_CONNECT_RESPONSE,
	CMA_CONNECT_ERROR,
	CMA_UNREACHABLE,
	CMA_REJECTED,
	CMA_ESTABLISHED,
	CMA_DISCONNECTED,
	CMA_DEVICE_REMOVAL,
	CMA_MULTICAST_JOIN,
	CMA_MULTICAST_ERROR,
	CMA_ADDR_CHANGE,
	CMA_TIMEWAIT_EXIT,
	CMA_ADDRINFO_RESOLVED,
	CMA_ADDRINFO_ERROR,
	CMA_USER,
	CMA_INTERNAL,
};

struct cma_event {
	struct rdma_ucm_event_resp resp; /* all but its uid and id */
	struct cma_id *request;		 /* of CMA_CONNECT_REQUEST: a new id, with no owner */
	struct cma_join *join;		 /* of the multicast events */
};

/* Returns whether the program will hear of @event. It must not call back into this layer. */
typedef bool cma_handler(struct cma_id *id, const struct cma_event *event);

enum cma_state {
	CMA_IDLE,
	CMA_BOUND,
	CMA_LISTENING,
	CMA_FINDING_SERVICE,
	CMA_HAS_SERVICE,
	CMA_FINDING_ADDRESS,
	CMA_HAS_ADDRESS,
	CMA_FINDING_ROUTE,
	CMA_HAS_ROUTE,
	CMA_CONNECTING, /* or connected: @conn has the rest */
	CMA_CLOSING,
	CMA_REMOVED,
};

struct cma_id {
	/* The owner's to set. */
	void *owner;
	cma_handler *handler;
	u8 tos;

	struct list link;
	u32 number; /* what netlink calls it */
	u32 host;
	s32 pid;
	enum cma_state state;
	enum rdma_ucm_port_space port_space;
	enum ibv_qp_type qp_type;
	union cma_address src, dst;

	struct cma_binding *binding;
	struct list on_binding;
	bool reuse_address;
	bool af_only, af_only_set;

	struct port *port;	     /* NULL until an address ties the id to an adapter */
	const struct netdev *netdev; /* the interface that tied it, if one did */
	struct ib_gid sgid, dgid;
	struct gid_hold source; /* on Ethernet, the entry of @sgid */
	u8 dmac[ETH_MAC_BYTES]; /* on Ethernet, where @dst was last found */
	u16 pkey;
	u32 qkey; /* 0 until something depends on it */
	bool has_path;
	struct ibv_path_record path;
	struct sa_service_record *services;
	u32 num_services;

	struct cm_conn *conn;
	bool ack_timeout_set;
	u8 ack_timeout;
	struct list joins;

	struct cma_later later;
	uv_timer_t timer; /* for address resolution, and then for @conn */
	u32 timeout_ms;	  /* of the resolution under way */
	u64 give_up_ms;
	struct mad_request query;
	struct cause cause; /* why the connection failed, or is about to */
};

/* An id's membership of a multicast group. */
struct cma_join {
	struct cma_id *id;
	struct cma_group *group; /* NULL at first, and after an error */
	struct list on_id, on_group;
	struct cma_later later;
	struct ib_gid mgid; /* the one asked for; once joined, the SA's */
	u8 join_state;
	bool joined;
};

extern struct list cma_ids;

/* Returns NULL if memory has run out. */
struct cma_id *cma_create(u32 host, s32 pid, enum rdma_ucm_port_space port_space,
			  enum ibv_qp_type qp_type);
/* Rejects or disconnects as need be, and leaves all groups. */
void cma_destroy(struct cma_id *id);

/*
 * Sends CMA_DEVICE_REMOVAL to the ids that are tied to @adapter, and disconnects them.
 *
 * A crash needs no such call. All that this layer says goes out through mad_post(), so a host whose
 * MADs are dropped until its processes are gone says nothing, not even a DREQ.
 */
void cma_remove_adapter(const struct node *adapter);

/* Sends CMA_ADDR_CHANGE to the ids on an interface, as Linux does when a bond fails over. */
void cma_announce_failover(const struct netdev *netdev);

int cma_set_reuse_address(struct cma_id *id, bool reuse);
int cma_set_af_only(struct cma_id *id, bool af_only);
int cma_set_ack_timeout(struct cma_id *id, u8 timeout);

int cma_bind(struct cma_id *id, const union cma_address *address, struct cause *why);
int cma_listen(struct cma_id *id, struct cause *why);

/* @src may have no family. */
int cma_resolve_address(struct cma_id *id, const union cma_address *src,
			const union cma_address *dst, u32 timeout_ms, struct cause *why);
int cma_resolve_route(struct cma_id *id, u32 timeout_ms, struct cause *why);
int cma_set_route(struct cma_id *id, const struct ibv_path_record *path, struct cause *why);
/* Either of @service_id and @name, which has 64 bytes, may be NULL. */
int cma_resolve_service(struct cma_id *id, const u64 *service_id, const char *name,
			struct cause *why);

int cma_connect(struct cma_id *id, const struct cm_offer *offer, struct cause *why);
/* Without offer->param.valid, it is the active side's answer to CMA_CONNECT_RESPONSE. */
int cma_accept(struct cma_id *id, const struct cm_offer *offer, struct cause *why);
int cma_reject(struct cma_id *id, enum cm_rej_reason reason, const void *data, size_t size,
	       struct cause *why);
int cma_notify(struct cma_id *id, enum ibv_event_type event);
int cma_disconnect(struct cma_id *id);

/* What the id's QP needs for attr->qp_state. The rest of @attr is zero so far. */
int cma_qp_attributes(struct cma_id *id, struct ib_uverbs_qp_attr *attr, struct cause *why);

/* @join may be left whether or not this succeeds. */
int cma_join(struct cma_id *id, struct cma_join *join, const union cma_address *address,
	     u8 join_state, struct cause *why);
void cma_leave(struct cma_join *join);

u64 cma_service_id(const struct cma_id *id, const union cma_address *address);
/* "TCP", and so on; NULL if @space is not a port space. */
const char *cma_port_space_name(u64 space);
/* One word, such as "listening" or "connected". */
const char *cma_state_name(const struct cma_id *id);
