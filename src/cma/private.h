/* What the files of the rdma_cm layer share. */
#pragma once

#include "base/clock.h"
#include "cma/cma.h"

/* Fills in a struct cause, and has the value @err. */
#define cma_refuse(why, err, ...) (cause_set(why, __VA_ARGS__), err)

/* cma.c */
void cma_attach(struct cma_id *id, struct port *port, const struct ib_gid *sgid, u16 pkey);
/* The id has its source address by now. */
int cma_attach_netdev(struct cma_id *id, const struct netdev *netdev, struct cause *why);
void cma_detach(struct cma_id *id);
/* An interface outlasts its adapter. If the id has been attached to such a one: -ENODEV. */
int cma_check_adapter(const struct cma_id *id, struct cause *why);
void cma_tell(struct cma_id *id, enum cma_event_type type);
/* Delivers an event, and leaves a failure record of id->cause if the program will hear of it. */
void cma_fail(struct cma_id *id, const char *verb, const struct cma_event *event);
void cma_record(const struct cma_id *id, enum failure_kind kind, const char *verb,
		const char *outcome, const struct cause *cause);
/* Returns -EINVAL. @needed completes "the id must". */
int cma_wrong_state(const struct cma_id *id, const char *needed, struct cause *why);

#define CMA_EVENT(type, code) (&(struct cma_event){ .resp = { .event = (type), .status = (code) } })

/* bind.c */
void cma_unbind(struct cma_id *id);
/* Whether @gid is in the port's table, prefix and all. */
bool cma_port_has_gid(const struct port *port, const struct ib_gid *gid);
/*
 * Finds who listens for a new request. @dst has no family if the request has no IP header. Without
 * a listener, it returns the reason to reject.
 */
int cma_find_listener(const struct cm_conn *conn, const union cma_address *dst,
		      struct cma_id **listener, struct cause *why);
bool cma_has_listener(u32 host, u64 service_id);
/* "TCP port 7174". */
struct name cma_service_name(u64 service_id);

/* connect.c: the engine's callbacks. */
int cma_on_request(struct cm_conn *conn, const struct cm_offer *offer);
void cma_on_event(struct cm_conn *conn, const struct cm_event *event);
void cma_close_conn(struct cma_id *id);

/* early.c. Sees every CM MAD. Returns whether it has kept this one, to deliver it later. */
bool cma_hold_if_early(const struct cm_peer *from, const struct umad_packet *mad);

/* qp.c */
int cma_pkey_index(const struct port *port, u16 pkey, struct cause *why);
/* Settles the id's Q_Key: @qkey, or if that is 0 its port space's. -EINVAL if it has another. */
int cma_settle_qkey(struct cma_id *id, u32 qkey);
struct ib_uverbs_ah_attr cma_path_to_ah(const struct cma_id *id,
					const struct ibv_path_record *path);

/* multicast.c */
struct ib_gid cma_mgid(const struct cma_id *id, const union cma_address *address);
/* Groups and IPoIB's Q_Key derive from the broadcast group of the id's interface: -EADDRNOTAVAIL.
 */
int cma_check_broadcast(const struct cma_id *id, struct cause *why);

/* roce.c */
struct ib_gid cma_roce_gid(const union cma_address *address);
int cma_roce_attach(struct cma_id *id, const struct netdev *netdev, struct cause *why);
/* Returns -ENODEV unless the id has an interface. */
int cma_roce_check_interface(const struct cma_id *id, struct cause *why);
/* Returns -EINVAL if the GID entry that the id holds has been emptied. */
int cma_roce_check_source(const struct cma_id *id, struct cause *why);
/* @finder has just found its peer at @owner, or NULL. Tells the ids that knew another MAC. */
void cma_roce_update_neighbour(const struct cma_id *finder, const struct netdev *owner);
struct ibv_path_record cma_roce_path(const struct cma_id *id);
int cma_roce_join(struct cma_id *id, struct cma_join *join, const union cma_address *address,
		  struct cause *why);

/* mad.c */
struct mad_address cma_mad_address(const struct cm_peer *peer);
struct cm *cma_cm_of(const struct node *adapter);

struct cma_sa_question {
	u8 method;
	u16 attribute;
	u64 components;
	const void *record;
	size_t size;
	u32 timeout_ms; /* for all the retries together; the first try adds a share */
};

/* Returns -EAGAIN, as Linux does, while no subnet manager has told the port where the SA is. */
int cma_check_sa(const struct port *port, struct cause *why);
/* @request->done is set. */
int cma_ask_sa(struct port *port, const struct cma_sa_question *question,
	       struct mad_request *request);
/* Takes what @request->done got. Returns the status for the program, and says why if not 0. */
int cma_sa_status(const struct port *port, const char *subject, int err,
		  const struct mad_message *response, struct cause *why);

static inline const void *cma_sa_record(const struct mad_message *response)
{
	return (const u8 *)response->mad + MAD_SA_HEADER_BYTES;
}

/* explain.c. The wire says little of a failure, but both ends and the way between are here. */

/* Whether MADs get from a port to @to and back. If not, says where they are lost. */
bool cma_check_route(const struct port *from, const struct mad_address *to, struct cause *why);
bool cma_check_neighbour(const struct netdev *own, const struct netdev *other, struct cause *why);
/* Leaves the id at the other end of @conn the cause of what it is about to hear, or not hear. */
void cma_explain_to_peer(const struct cm_conn *conn, const struct cause *cause);
/* These complete id->cause. */
void cma_explain_rejection(struct cma_id *id, int reason);
void cma_explain_silence(struct cma_id *id);
