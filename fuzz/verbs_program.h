/* The program that the two verbs targets play: its memory, its calls and its context. */
#pragma once

#include "daemon.h"

#include "base/heap.h"
#include "hca/mr.h"
#include "hca/process.h"
#include "hca/qp.h"
#include "shm/retire.h"
#include "uapi/uverbs/uverbs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <uv.h>

#define FDS 8
#define QUEUES 8
#define QUEUE_ENTRIES 16
#define REGIONS 4
#define REGION_BYTES (2 * PAGE_BYTES)
#define ADDRESS(object) ((u64)(uintptr_t)(object))

static struct memory {
	u8 queues[QUEUES][2 * PAGE_BYTES];
	u8 regions[REGIONS][REGION_BYTES];
	u64 command[128], response[128];
	__be32 doorbells[QUEUES][2];
	struct fd_slot fds[FDS];
} * memory;

static struct client client = { .fd_table_size = FDS };
static struct call call;
static struct hca_context *context;
static int fds[FDS];
static unsigned int num_fds, num_queues;
static u64 idle_heap;

static void map_memory(void)
{
	memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	require(memory != MAP_FAILED);
}

/* The program is process @pid; or, if that is 0, the daemon itself. */
static void start_fabric(pid_t pid)
{
	start_daemon(1);
	client.shared = pid ? process_create(0, pid, pid) : self.process;
	client.fd_table = ADDRESS(memory->fds);
	retire_reclaim();
	idle_heap = heap_in_use();
}

static void begin_call(u32 op, const void *data, size_t size)
{
	memset(&call, 0, offsetof(struct call, reply_data));
	call.client = &client;
	call.request =
		(struct rpc_request){ op,   REQUEST_RANGE_GOOD, memory->fds[0].file, ADDRESS(data),
				      size, RDMA_VERBS_IOCTL };
	call.data = data;
	call.data_size = size;
	call.reply_fd = -1;
}

static long end_call(long result)
{
	if (call.reply_fd >= 0 && num_fds < FDS) {
		memory->fds[num_fds] = call.reply.file;
		fds[num_fds++] = call.reply_fd;
	} else if (call.reply_fd >= 0) {
		close(call.reply_fd);
	}
	return result;
}

static void open_device(void)
{
	memset(memory, 0, sizeof(*memory));
	num_fds = num_queues = 0;
	begin_call(OP_OPEN, "uverbs0", strlen("uverbs0"));
	call.request.argument = 0;
	require(!end_call(file_open(&call)));
	context = &((struct uverbs_file *)file_find(call.reply.file.file)->private)->context;
}

/* Whatever was done, closing gives all back. */
static void close_device(void)
{
	while (num_fds)
		close(fds[--num_fds]);
	files_forget_process(client.shared->number);
	hca_process_forget(client.shared->number);
	uv_run(uv_default_loop(), UV_RUN_NOWAIT);
	require(!retire_reclaim() && list_empty(&open_files) && heap_in_use() == idle_heap);
}
