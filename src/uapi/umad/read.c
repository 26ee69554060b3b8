/* What waits for a program to read it from umadN. ipc/umad.h tells how it gets there. */
#include "base/sys.h"
#include "uapi/umad/umad.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <uv.h>

/* Past this, as on Linux, what arrives for a program that does not read is dropped. Timeouts are
 * not. */
#define MAX_UNREAD 200000

/*
 * A write of up to a page is never split. Two pages in a row hold more than a page's worth, so
 * these records leave one page free, and poll() finds the file writable as it always should.
 */
#define RECORDS_PER_WRITE (PAGE_BYTES / sizeof(struct umad_record))
#define PIPE_RECORDS (3 * RECORDS_PER_WRITE)
#define PIPE_BYTES (8 * PAGE_BYTES)

struct umad_message {
	struct list link;
	size_t length;
	struct ib_user_mad_hdr hdr;
	u8 mad[];
};

static LIST(files_to_push);
static uv_prepare_t before_sleep;

static struct umad_message *first_unread(const struct umad_file *umad)
{
	return list_first(&umad->unread, struct umad_message, link);
}

/* Puts a message in the queue, in front of @next. */
static void insert(struct umad_file *umad, struct list *next, const struct ib_user_mad_hdr *hdr,
		   const void *mad, size_t length)
{
	struct umad_message *message = malloc(sizeof(*message) + length);

	if (!message)
		return;
	message->length = length;
	message->hdr = *hdr;
	memcpy(message->mad, mad, length);
	list_add_tail(next, &message->link);
	umad->num_unread++;
}

static void discard(struct umad_file *umad, struct umad_message *message)
{
	list_del(&message->link);
	umad->num_unread--;
	free(message);
}

static size_t room_in_pipe(struct umad_file *umad)
{
	int bytes;

	if (umad->num_in_pipe + umad->num_unread > PIPE_RECORDS &&
	    !ioctl(umad->file->fd, FIONREAD, &bytes))
		umad->num_in_pipe = bytes / sizeof(struct umad_record);
	return PIPE_RECORDS - min(umad->num_in_pipe, PIPE_RECORDS);
}

/* Returns whether there may be more to do. */
static bool write_records(struct umad_file *umad)
{
	struct umad_record records[RECORDS_PER_WRITE];
	size_t room = room_in_pipe(umad), count = 0;

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that discard() unlinks. */
	list_for_each_safe(struct umad_message, message, &umad->unread, link) {
		if (count == min(room, ARRAY_SIZE(records)) || message->length != IB_MAD_BYTES)
			break;
		records[count].hdr = message->hdr;
		memcpy(&records[count++].mad, message->mad, IB_MAD_BYTES);
		discard(umad, message);
	}
	if (count)
		sys_write(umad->file->fd, records, count * sizeof(records[0]));
	umad->num_in_pipe += count;
	return count && umad->num_unread;
}

/* No record may follow the token, which stays in the pipe for as long as the file is readable. */
static void push(struct umad_file *umad)
{
	list_del(&umad->to_push);
	if (umad->uses_pipe && umad->has_pkey_index && !umad->file->readable)
		while (write_records(umad))
			;
	if (umad->num_unread)
		file_add_readable(umad->file);
	else
		file_set_readable(umad->file, false);
}

/* Waiting until the daemon has nothing else to do lets one write carry several records. */
static void push_all(uv_prepare_t *handle)
{
	list_for_each_safe(struct umad_file, umad, &files_to_push, to_push)
		push(umad);
	uv_prepare_stop(handle);
}

void umad_enqueue(struct umad_file *umad, const struct ib_user_mad_hdr *hdr, const void *mad,
		  size_t length)
{
	if (umad->num_unread >= MAX_UNREAD && hdr->status != ETIMEDOUT)
		return;
	insert(umad, &umad->unread, hdr, mad, length);
	if (list_empty(&umad->to_push))
		list_add_tail(&files_to_push, &umad->to_push);
	if (!before_sleep.loop)
		uv_prepare_init(uv_default_loop(), &before_sleep);
	uv_prepare_start(&before_sleep, push_all);
}

void umad_receive(struct mad_agent *mad_agent, const struct mad_message *message)
{
	struct umad_agent *agent = container_of(mad_agent, struct umad_agent, mad);
	const struct mad_address *from = &message->from;
	struct ib_user_mad_hdr hdr = {
		.id = agent->index,
		.length = umad_header_size(agent->file) + message->length,
		.qpn = cpu_to_be32(from->qpn),
		.lid = cpu_to_be16(from->lid),
		.sl = from->sl,
		.path_bits = from->path_bits,
		.grh_present = from->has_grh,
		.gid_index = from->gid_index,
		.hop_limit = from->hop_limit,
		.traffic_class = from->traffic_class,
		.flow_label = cpu_to_be32(from->flow_label),
		.pkey_index = from->pkey_index,
	};

	memcpy(hdr.gid, &from->gid, sizeof(hdr.gid));
	umad_enqueue(agent->file, &hdr, message->mad, message->length);
}

/* Takes the records back from the pipe, for a reader that has no room for one. */
static void stop_using_pipe(struct umad_file *umad)
{
	struct umad_record records[PIPE_RECORDS + 1];
	long bytes = sys_read(umad->file->fd, records, sizeof(records));
	struct list *rest = umad->unread.next;

	for (long i = 0; i < bytes / (long)sizeof(records[0]); i++)
		insert(umad, rest, &records[i].hdr, &records[i].mad, IB_MAD_BYTES);
	umad->uses_pipe = false;
	umad->file->has_token = false;
}

static long read_first(struct umad_file *umad, struct call *call)
{
	size_t header = umad_header_size(umad), room = call->request.length, first;
	struct umad_message *message = first_unread(umad);
	u64 to = call->request.address;
	bool fits;

	if (room < header)
		return -EINVAL;
	if (!message)
		return -EAGAIN;
	first = min(message->length, IB_MAD_BYTES);
	if (room < header + first)
		return -EINVAL;

	/*
	 * A reader without room for it all gets the first segment, and the length to come back
	 * with.
	 */
	fits = room >= header + message->length;
	if (copy_to_caller(call, to, &message->hdr, header) ||
	    copy_to_caller(call, to + header, message->mad, fits ? message->length : first))
		return -EFAULT;
	if (!fits)
		return -ENOSPC;

	room = header + message->length;
	discard(umad, message);
	return room;
}

long umad_read(struct file *file, struct call *call)
{
	struct umad_file *umad = file->private;
	long result;

	if (umad->uses_pipe && call->request.length < sizeof(struct umad_record))
		stop_using_pipe(umad);
	result = read_first(umad, call);
	file_set_readable(file, false);
	push(umad);
	return result;
}

void umad_queue_init(struct umad_file *umad)
{
	list_init(&umad->unread);
	list_init(&umad->to_push);
	umad->uses_pipe = fcntl(umad->file->fd, F_SETPIPE_SZ, PIPE_BYTES) >= 0;
}

void umad_queue_destroy(struct umad_file *umad)
{
	list_del(&umad->to_push);
	list_for_each_safe(struct umad_message, message, &umad->unread, link)
		free(message);
}
