/* /dev/infiniband/umadN and issmN. N counts a host's ports, through its adapters in turn. */
#pragma once

#include "ipc/umad.h"
#include "mad/mad.h"
#include "uapi/file.h"

#define UMAD_FIRST_MINOR 0
#define ISSM_FIRST_MINOR 64

unsigned int umad_count(u32 host);
unsigned int issm_count(u32 host);
struct port *umad_port(u32 host, unsigned int index);
/* The port of an open file; or NULL if it is another kind of file. */
struct port *umad_file_port(const struct file *file);
struct port *issm_file_port(const struct file *file);

struct umad_agent {
	struct mad_agent mad;
	struct umad_file *file;
	u32 index;
	u32 qpn;
	bool has_rmpp_version; /* whether it leaves RMPP to the MAD layer or not */
};

struct umad_file {
	struct file *file;
	struct port *port;
	struct umad_agent *agents[UMAD_MAX_AGENTS];
	struct list sends, unread;
	struct list to_push; /* in the list of files with news that their pipes do not show */
	u32 num_unread;
	u32 num_in_pipe; /* at most */
	bool uses_pipe;
	bool has_pkey_index; /* headers are 64 bytes, not 56 */
	bool has_registered;
};

static inline size_t umad_header_size(const struct umad_file *umad)
{
	return umad->has_pkey_index ? sizeof(struct ib_user_mad_hdr) :
				      sizeof(struct ib_user_mad_hdr_old);
}

long umad_ioctl(struct file *file, struct call *call);
void umad_agent_free(struct umad_agent *agent);

long umad_write(struct file *file, struct call *call);
/* Forgets what an agent has sent and not seen the end of. */
void umad_cancel_sends(struct umad_agent *agent);

long umad_read(struct file *file, struct call *call);
void umad_queue_init(struct umad_file *umad);
void umad_queue_destroy(struct umad_file *umad);
/* Both queue a message for read(). */
void umad_enqueue(struct umad_file *umad, const struct ib_user_mad_hdr *hdr, const void *mad,
		  size_t length);
void umad_receive(struct mad_agent *agent, const struct mad_message *message);
