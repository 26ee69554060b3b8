/* /dev/infiniband/umadN and issmN. N counts a host's ports, through its adapters in turn. */
#pragma once

/* libibumad, whose layouts of MADs we use, has its own structure of this name. */
#define ib_user_mad kernel_ib_user_mad
#include <rdma/ib_user_mad.h>
#undef ib_user_mad

#include "mad/mad.h"
#include "uapi/file.h"

#define UMAD_FIRST_MINOR 0
#define ISSM_FIRST_MINOR 64
#define UMAD_MAX_AGENTS 32

unsigned int umad_count(u32 host);
struct port *umad_port(u32 host, unsigned int index);
/* The port of an open file; or NULL if it is another kind of file. */
struct port *umad_file_port(const struct file *file);
struct port *issm_file_port(const struct file *file);

struct umad_agent {
	struct mad_agent mad;
	struct umad_file *file;
	u32 index;
};

struct umad_file {
	struct file *file;
	struct port *port;
	struct umad_agent *agents[UMAD_MAX_AGENTS];
	struct list sends, unread;
	u32 num_unread;
	bool has_pkey_index; /* headers are 64 bytes, not 56 */
	bool has_registered;
};

long umad_ioctl(struct file *file, struct call *call);
void umad_agent_free(struct umad_agent *agent);

/* Queues a message for read(). */
void umad_receive(struct mad_agent *agent, const struct mad_message *message);
/* Forgets what an agent has sent and not seen the end of. */
void umad_cancel_sends(struct umad_agent *agent);
