/* /dev/infiniband/rdma_cm: what its files share. Each open file is one event channel. */
#pragma once

#include "cma/cma.h"
#include "uapi/file.h"

#define UCMA_MINOR 255

struct ucma_channel {
	struct file *file;
	struct list ids;
	struct list events;
};

struct ucma_id {
	struct list link;
	struct ucma_channel *channel;
	struct cma_id *cma;
	u64 uid; /* the program's name for it. A request has none until it is accepted */
	u32 handle;
	u32 events_read; /* librdmacm waits for this many acknowledgements when it lets go */
	u32 backlog;	 /* the room for more unread requests */
	struct list events, joins;
};

struct ucma_join {
	struct list link;
	struct ucma_id *id;
	struct cma_join cma;
	u64 uid;
	u32 handle;
	u32 events_read;
};

/* Recent kernels have two more commands than the oldest headers that this builds with. */
enum {
	UCMA_CMD_RESOLVE_IB_SERVICE = RDMA_USER_CM_CMD_JOIN_MCAST + 1,
	UCMA_CMD_WRITE_CM_EVENT,
	UCMA_QUERY_IB_SERVICE = RDMA_USER_CM_QUERY_GID + 1,
};

struct ucma_resolve_service {
	u32 id;
	u32 reserved;
	u64 service_id;
	char name[64];
	enum {
		UCMA_SERVICE_BY_ID = BIT(0),
		UCMA_SERVICE_BY_NAME = BIT(1)
	} flags;
};

struct ucma_write_event {
	u32 id;
	u32 reserved;
	u32 event;
	u32 status;
	u64 argument;
};

/* A command that the dispatcher has checked against its table. */
struct ucma_call {
	struct call *call;
	struct ucma_channel *channel;
	struct ucma_id *id; /* the one that the command names */
	size_t room;	    /* for the response */
	struct cause why;   /* given a rule, a refusal leaves a failure record */
	/* Fields that an older library leaves out are zero. */
	union {
		struct rdma_ucm_create_id create_id;
		struct rdma_ucm_destroy_id destroy;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_bind bind;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_resolve_addr resolve_addr;
		struct rdma_ucm_resolve_route resolve_route;
		struct rdma_ucm_query query;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_disconnect disconnect;
		struct rdma_ucm_init_qp_attr init_qp_attr;
		struct rdma_ucm_get_event get_event;
		struct rdma_ucm_set_option set_option;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_join_ip_mcast join_ip;
		struct rdma_ucm_join_mcast join;
		struct rdma_ucm_migrate_id migrate;
		struct ucma_resolve_service resolve_service;
		struct ucma_write_event write_event;
	};
};

extern const struct file_ops ucma_file_ops;

/* Copies as much of a response as the program has room for. */
static inline int ucma_respond(const struct ucma_call *c, u64 to, const void *from, size_t size)
{
	return copy_to_caller(c->call, to, from, min(size, c->room));
}

/* ucma_id.c: ids, joins and their events. */
int ucma_find_id(const struct ucma_channel *channel, u32 handle, struct ucma_id **id);
void ucma_free_id(struct ucma_id *id);
int ucma_create_id(struct ucma_call *c);
int ucma_destroy_id(struct ucma_call *c);
int ucma_migrate_id(struct ucma_call *c);
int ucma_get_event(struct ucma_call *c);
int ucma_write_event(struct ucma_call *c);
int ucma_join(struct ucma_call *c, const union cma_address *address, u32 flags, u64 uid,
	      u64 response);
int ucma_leave(struct ucma_call *c);

/* ucma_query.c */
int ucma_query(struct ucma_call *c);
int ucma_query_route(struct ucma_call *c);
int ucma_init_qp_attr(struct ucma_call *c);
