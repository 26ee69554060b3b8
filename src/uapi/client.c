#include "uapi/client.h"

#include "base/sys.h"
#include "hca/process.h"
#include "mem/access.h"
#include "net/fabric.h"
#include "shm/peer_fds.h"
#include "uapi/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

LIST(clients);
static struct client *by_slot[PROCESS_SLOTS];
static int own_memory_fd = -1;

static void close_fd(int fd)
{
	close(fd);
}

int clients_init(void)
{
	struct process *process;

	objects()->epoch = 1;
	process = process_create(NO_HOST, getpid(), gettid());
	if (!process)
		return -ENOMEM;
	self = (struct self){ process, process->number, client_fetch_fd, close_fd };
	objects()->daemon = self.number;
	own_memory_fd = sys_open("/proc/self/mem", O_RDWR);
	return 0;
}

static void read_name(struct client *client)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", client->pid);
	fd = sys_open(path, O_RDONLY);
	if (fd < 0)
		return;
	sys_read(fd, client->name, sizeof(client->name) - 1);
	client->name[strcspn(client->name, "\n")] = '\0';
	close(fd);
}

struct client *client_create(u32 host, const struct attach *attach, int memory_fd)
{
	struct client *client = malloc(sizeof(*client));

	if (!client)
		return NULL;
	*client = (struct client){
		.shared = process_create(host, attach->pid, attach->tid),
		.host = host,
		.pid = attach->pid,
		.tid = attach->tid,
		.memory_fd = memory_fd,
		.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.fd_table = attach->fd_table,
		.fd_table_size = attach->fd_table_size,
	};
	if (!client->shared || client->bell < 0 ||
	    report_reader_init(&client->reports, &client->shared->reports)) {
		if (client->shared)
			record_remove(RECORD_PROCESS, client->shared);
		close(client->bell);
		free(client);
		return NULL;
	}

	read_name(client);
	list_add_tail(&clients, &client->link);
	by_slot[client->shared->number % PROCESS_SLOTS] = client;
	return client;
}

void client_destroy(struct client *client)
{
	u32 number = client->shared->number;

	store_relaxed(&client->shared->tid, FUTEX_OWNER_DIED);
	memory_revoke(number, false);
	process_recover(client->shared);
	report_reader_drain(&client->reports);
	files_forget_process(number);
	hca_process_forget(number);

	by_slot[number % PROCESS_SLOTS] = NULL;
	record_remove(RECORD_PROCESS, client->shared);
	add_relaxed(&objects()->departures, 1);
	peer_fds_sweep();
	report_reader_destroy(&client->reports);
	list_del(&client->link);
	close(client->memory_fd);
	close(client->bell);
	free(client);
}

struct client *client_find(u32 process)
{
	struct client *client = by_slot[process % PROCESS_SLOTS];

	return client && client->shared->number == process ? client : NULL;
}

void client_wake(struct client *client)
{
	eventfd_write(client->bell, 1);
}

void clients_visit_waiting(u64 *waiting, void (*visit)(struct client *client))
{
	/* Pairs with the poster, who sets its bit after posting. */
	u64 bits = load_relaxed(waiting) ? exchange(waiting, 0) : 0;

	for (; bits; bits &= bits - 1)
		for (u32 slot = __builtin_ctzll(bits); slot < objects()->process_slots_used;
		     slot += 64)
			if (by_slot[slot])
				visit(by_slot[slot]);
}

static void read_reports(struct client *client)
{
	report_reader_drain(&client->reports);
}

void clients_read_reports(void)
{
	clients_visit_waiting(&objects()->reports_waiting, read_reports);
}

static int find_fd(enum fetch_kind kind, u32 number)
{
	const struct client *client;
	const struct file *file;

	if (kind == FETCH_CHANNEL) {
		file = file_find(number);
		return file && file->ops->kind == FILE_COMP_CHANNEL ? file->fd : -ENOENT;
	}
	if (number == self.number)
		return own_memory_fd;
	client = client_find(number);
	if (!client)
		return -ESRCH;
	return client->memory_fd < 0 ? -EPERM : client->memory_fd;
}

int client_fetch_fd(enum fetch_kind kind, u32 number)
{
	int fd = find_fd(kind, number);

	return fd < 0 ? fd : sys_call(fcntl, fd, F_DUPFD_CLOEXEC, 0);
}
