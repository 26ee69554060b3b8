#include "uapi/client.h"

#include "base/log.h"
#include "base/sys.h"
#include "hca/pins.h"
#include "hca/process.h"
#include "mem/direct.h"
#include "mem/mkey.h"
#include "net/fabric.h"
#include "netdev/lanes.h"
#include "objects/recover.h"
#include "shm/thread_state.h"
#include "uapi/file.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

LIST(clients);
static struct client *by_slot[PROCESS_SLOTS];
static int own_memory_fd = -1;

static struct guarded_fd *borrow_fd(enum fetch_kind kind, u32 number);

int clients_init(void)
{
	struct process *process;

	if (thread_state_init()) {
		log_error(
			"/proc is missing, or is another PID namespace's; mount this one's, as `unshare --mount-proc` does");
		return -ENOENT;
	}
	objects()->epoch = 1;
	process = process_create(NO_HOST, getpid(), gettid());
	if (!process)
		return -ENOMEM;
	self = (struct self){ process, process->number, borrow_fd, client_fetch_fd, NULL };
	direct_init();
	objects()->daemon = self.number;
	own_memory_fd = sys_open("/proc/self/mem", O_RDWR);
	return 0;
}

static void read_name(struct client *client)
{
	int fd = pid_open(client->pid, "comm", O_RDONLY);

	if (fd < 0)
		return;
	sys_read(fd, client->name, sizeof(client->name) - 1);
	client->name[strcspn(client->name, "\n")] = '\0';
	close(fd);
}

struct client *client_create(u32 host, s32 pid, s32 visible_pid, const struct attach *attach,
			     int memory_fd)
{
	struct client *client = malloc(sizeof(*client));

	if (!client)
		return NULL;
	*client = (struct client){
		.shared = process_create(host, pid, 0),
		.host = host,
		.pid = pid,
		.visible_pid = visible_pid,
		.memory_fd = memory_fd,
		.pin_file = -1,
		.fd_table = attach->fd_table,
		.fd_table_size = attach->fd_table_size,
	};
	if (!client->shared || report_reader_init(&client->reports, &client->shared->reports)) {
		if (client->shared)
			record_remove(RECORD_PROCESS, client->shared);
		free(client);
		return NULL;
	}

	read_name(client);
	hca_process_get(client->shared->number)->machine_memlock = attach->machine_memlock;
	list_add_tail(&clients, &client->link);
	by_slot[client->shared->number % PROCESS_SLOTS] = client;
	return client;
}

void client_destroy(struct client *client)
{
	u32 number = client->shared->number;

	store_relaxed(&client->shared->tid, FUTEX_OWNER_DIED);
	if (client->pin_file >= 0)
		hca_pins_forget_process(number);
	memory_revoke(number, false);
	process_recover(client->shared);
	report_reader_drain(&client->reports);
	files_forget_process(number);
	hca_process_forget(number);

	by_slot[number % PROCESS_SLOTS] = NULL;
	record_remove(RECORD_PROCESS, client->shared);
	add_relaxed(&objects()->departures, 1);
	report_reader_destroy(&client->reports);
	list_del(&client->link);
	close(client->memory_fd);
	close(client->pin_file);
	free(client);
}

/* The pid of a process that has died may be another's by now. */
void client_kill(const struct client *client)
{
	if (!process_is_alive(client->shared))
		return;
	if (client->visible_pid) {
		kill(client->visible_pid, SIGKILL);
		return;
	}
	store_release(&client->shared->must_die, true);
	process_wake_helper(client->shared);
}

struct client *client_find(u32 process)
{
	struct client *client = by_slot[process % PROCESS_SLOTS];

	return client && client->shared->number == process ? client : NULL;
}

static bool has_regions(const struct client *client)
{
	for (const struct mkey *mkey = NULL; (mkey = record_next(RECORD_MKEY, mkey));)
		if (mkey->space == client->shared->number && mkey->valid)
			return true;
	return false;
}

int client_set_helper(struct client *client, s32 tid)
{
	if (!tid && has_regions(client))
		return -EBUSY;
	client->tid = tid;
	store_release(&client->shared->tid, tid);
	return 0;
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

/* Making it any larger than RLIMIT_FSIZE would raise SIGXFSZ. */
static int pin_file_of(struct client *client)
{
	struct rlimit limit;
	int fd, err;

	if (client->pin_file >= 0)
		return client->pin_file;
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < PIN_FILE_BYTES)
		return -EFBIG;
	fd = memfd_create("ibweave-pinned", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return errno == EMFILE ? -ENFILE : -errno;
	if (!ftruncate(fd, PIN_FILE_BYTES) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return client->pin_file = fd;
	err = -errno;
	close(fd);
	return err;
}

static int find_fd(enum fetch_kind kind, u32 number)
{
	const struct file *file;
	struct client *client;

	if (kind == FETCH_RECEIVER || kind == FETCH_SENDER)
		return lanes_find_fd(kind, number);
	if (kind == FETCH_CHANNEL) {
		file = file_find(number);
		return file && file->ops->kind == FILE_COMP_CHANNEL ? file->fd : -ENOENT;
	}
	if (number == self.number)
		return own_memory_fd;
	client = client_find(number);
	if (!client)
		return -ESRCH;
	if (kind == FETCH_PIN_FILE)
		return pin_file_of(client);
	return client->memory_fd < 0 ? -EPERM : client->memory_fd;
}

/* The daemon has one thread, and its descriptors stay where they are. */
static struct guarded_fd *borrow_fd(enum fetch_kind kind, u32 number)
{
	static struct guarded_fd guard;

	guard = (struct guarded_fd){ find_fd(kind, number), 1 };
	return guard.fd < 0 ? NULL : &guard;
}

int client_fetch_fd(enum fetch_kind kind, u32 number)
{
	const struct process *process;
	int fd;

	if (kind == FETCH_MAPS) {
		process = process_find_alive(number);
		return process ? process_open_maps(process) : -ESRCH;
	}
	fd = find_fd(kind, number);
	return fd < 0 ? fd : sys_call(fcntl, fd, F_DUPFD_CLOEXEC, 0);
}
