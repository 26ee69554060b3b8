/*
 * Multicast groups, and the trees that join their members. All islands share the groups, so that
 * islands can join; each has a tree of its own.
 */
#pragma once

#include "base/list.h"
#include "base/registry.h"
#include "net/fabric.h"
#include "wire/sa.h"

/* The kinds of membership that create a group, and keep it. */
#define JOIN_FULL \
	(UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER)

struct member {
	struct list in_group;
	struct port *port;
	struct ib_gid gid;
	u8 join_state;
	bool by_proxy;
};

struct group {
	struct list in_groups;
	struct umad_sa_mcmember_record record; /* without what belongs to one member */
	struct list members;
	bool permanent;
};

extern struct list sm_groups;

/* Hears of a group that has been created, or is being destroyed. */
struct group_observer {
	void (*changed)(const struct group *group, bool exists);
};

#define ON_GROUP_CHANGE(function)                                           \
	static const struct group_observer function##_entry = { function }; \
	REGISTER(group_observers, function##_entry)

struct group *group_find(const void *mgid);
/* Gives it a multicast LID. Returns NULL if none is left. */
struct group *group_create(const struct umad_sa_mcmember_record *record);

struct member *group_find_member(const struct group *group, const struct ib_gid *gid);
/* The new member has no join state yet. */
struct member *group_add_member(struct group *group, struct port *port, const struct ib_gid *gid);

/*
 * Call it after changing a group's members. It drops those without a join state or a manager,
 * destroys the group if no full member is left, and rewrites the tree.
 */
void group_settle(struct group *group);
/* After a sweep: settles every group, and makes sure of IPoIB's broadcast group. */
void groups_settle_all(void);
