/*
 * DevX: the firmware's own commands, which Linux passes through. This is a second decoder over
 * hca/.
 *
 * methods.c is Linux's half, which says who may give which command, and fails with an errno. The
 * handlers are the firmware's half, and fail with a status in the answer.
 */
#pragma once

#include "base/registry.h"
#include "hca/devx_umem.h"
#include "hca/srq.h"
#include "uapi/devx/ifc.h"

/* An ioctl's attribute is no longer. */
#define MAILBOX_BYTES BIT(16)

struct devx_cmd {
	struct hca_cmd *hca;
	struct hca_object *object; /* that a modification or a query names */
	/* MAILBOX_BYTES each. The answer starts as zeros, and is cut to the caller's room. */
	const u8 *in;
	size_t in_size;
	u8 *out;
	u8 status; /* the first failure's; its reason is in hca->cause */
};

enum devx_method {
	DEVX_GENERAL,
	DEVX_CREATE,
	DEVX_MODIFY,
	DEVX_QUERY
};

/* An object, as the firmware sees it. */
enum devx_class {
	CLASS_NONE,
	CLASS_CQ,
	CLASS_QP,
	CLASS_DCT,
	CLASS_RMP,
	CLASS_XRQ,
	CLASS_MKEY,
	CLASS_PD,
};

/* A handler returns 0, whatever status it has set; or an error of hca/, which becomes a status. */
struct devx_command {
	u16 opcode;
	const char *name;
	enum devx_method method;
	enum devx_class class;
	u32 in_bits; /* the least */
	int (*handler)(struct devx_cmd *cmd);
};

#define DEVX_COMMAND(name, method, class, in_bits, handler)                                 \
	static const struct devx_command command_##name = { CMD_##name, #name,	 method,    \
							    class,	in_bits, handler }; \
	REGISTER(devx_commands, command_##name)

/* object.c. Also gives the object's number. */
enum devx_class devx_class_of(const struct hca_object *object, u32 *number);

/*
 * check.c. Each of these notes the command's first failure, with the field's name, and then returns
 * 0 or NULL. So a handler reads all its fields, and looks at cmd->status once.
 */
#define devx_fail(cmd, code, ...)                                   \
	({                                                          \
		if (!(cmd)->status) {                               \
			(cmd)->status = (code);                     \
			cause_set(&(cmd)->hca->cause, __VA_ARGS__); \
		}                                                   \
		0;                                                  \
	})

u64 devx_get_within(struct devx_cmd *cmd, const void *layout, struct field field, u64 least,
		    u64 most);
/* For what a ConnectX may have and ibweave lacks, which @what names. */
void devx_expect_clear(struct devx_cmd *cmd, const void *layout, struct field field,
		       const char *what);

/* These find an object of the command's context by the number in a field. */
struct hca_pd *devx_get_pd(struct devx_cmd *cmd, const void *layout, struct field field);
struct hca_cq *devx_get_cq(struct devx_cmd *cmd, const void *layout, struct field field);
struct hca_srq *devx_get_srq(struct devx_cmd *cmd, const void *layout, struct field field);
u32 devx_get_uar(struct devx_cmd *cmd, const void *layout, struct field field);

/* Some bytes of a umem. */
struct devx_place {
	struct hca_umem *umem;
	u64 address;
};

struct devx_place devx_get_buffer(struct devx_cmd *cmd, const void *layout, struct field umem_id,
				  struct field offset, u64 size, u32 alignment);
struct devx_place devx_get_doorbell(struct devx_cmd *cmd, const void *layout, struct field umem_id,
				    struct field offset);
/* For what the adapter writes to, which @what names. */
void devx_expect_writable(struct devx_cmd *cmd, struct devx_place place, const char *what);

/* Keeps the umems, either of which may be NULL, for as long as the new object lasts. */
static inline void devx_lies_in(struct hca_object *object, struct hca_umem *buffer,
				struct hca_umem *doorbell)
{
	object->lies_in[0] = hca_use(buffer);
	object->lies_in[1] = hca_use(doorbell);
}

static inline u32 log2_of(u64 n)
{
	return 63 - __builtin_clzll(n | 1);
}

/* The event queue of completion vector N is FIRST_EQN + N. */
#define FIRST_EQN 7
