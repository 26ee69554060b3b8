#include "daemon/followers.h"

#include "base/sys.h"
#include "daemon/command.h"
#include "daemon/daemon.h"
#include "daemon/watch.h"
#include "ipc/socket.h"
#include "net/fabric.h"
#include "uapi/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <uv.h>

#define SETTLE_CHECK_MS 1

struct follower {
	struct list link;
	struct followed *shared;
	struct watch *watch;
	uv_timer_t settle;
	int socket;
	s32 pid; /* in the daemon's namespace, if that can see it */
	bool owns_fabric;
	json_t *allowed;
	/*
	 * By namespace, a bit for each pid whose last attached process was a descendant. Few pages
	 * are touched.
	 */
	u8 *descendants[PID_NAMESPACES];
};

static LIST(followers);

static bool follows(const struct follower *follower, s32 pid)
{
	const u8 *bits = follower->descendants[pid_namespace(pid)];

	return follower->owns_fabric ||
	       (bits && bits[pid_local(pid) / 8] & BIT(pid_local(pid) % 8));
}

static void set_descendant(struct follower *follower, s32 pid, bool is_descendant)
{
	u8 **bits = &follower->descendants[pid_namespace(pid)], bit = BIT(pid_local(pid) % 8);

	if (is_descendant && !*bits)
		*bits = calloc(BIT(PID_BITS) / 8, 1);
	if (is_descendant && *bits)
		(*bits)[pid_local(pid) / 8] |= bit;
	else if (*bits)
		(*bits)[pid_local(pid) / 8] &= ~bit;
	/* To follow too many is better than to miss a failure. */
	follower->owns_fabric |= is_descendant && !*bits;
}

/* 0 for the first of a namespace, or for a process that has gone. */
static s32 parent_of(s32 pid)
{
	int fd = pid_open(pid, "stat", O_RDONLY);
	const char *after_name;
	char text[256] = "";
	s32 parent;

	sys_read(fd, text, sizeof(text) - 1);
	close(fd);
	after_name = strrchr(text, ')');
	parent = after_name ? strtol(after_name + strlen(") S"), NULL, 10) : 0;
	return parent ? pid_make(pid_namespace(pid), parent) : 0;
}

/* A follower is a subreaper, so orphans remain its descendants. */
static bool descends_from(s32 pid, const void *arg)
{
	const struct follower *follower = arg;

	while (pid && (pid = parent_of(pid)) != follower->pid)
		;
	return pid;
}

/* Ancestors are looked for in the follower's namespace, which holds all its descendants. */
static bool is_descendant(const struct follower *follower, const struct client *client)
{
	u32 namespace = pid_namespace(follower->pid);

	if (!namespace)
		return descends_from(client->visible_pid, follower);
	if (namespace == pid_namespace(client->pid))
		return descends_from(client->pid, follower);
	return pid_any_alias(client->pid, namespace, descends_from, follower);
}

void followers_note_process(const struct client *client)
{
	list_for_each(struct follower, follower, &followers, link)
		if (!follower->owns_fabric)
			set_descendant(follower, client->pid, is_descendant(follower, client));
}

static void note_traffic(const struct follower *follower, const struct client *client)
{
	struct followed *shared = follower->shared;

	if (!follows(follower, client->pid))
		return;
	shared->has_traffic |= load_relaxed(&client->shared->has_traffic);
	shared->on_several_hosts |= shared->host != NO_HOST && shared->host != client->host;
	shared->host = client->host;
}

void followers_note_end(const struct client *client)
{
	list_for_each(struct follower, follower, &followers, link)
		note_traffic(follower, client);
}

void followers_tell(const struct failure *failure)
{
	list_for_each(struct follower, follower, &followers, link) {
		struct followed *shared = follower->shared;

		if (!follows(follower, failure->pid))
			continue;
		shared->errors += failure_is_error(failure->kind) &&
				  !json_object_get(follower->allowed, failure->cause.rule);
		if (failure->kind == FAILURE_LEAK)
			journal_add(&shared->leaks, failure);
		else if (journal_add(&shared->failures, failure))
			send(follower->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	}
}

static void on_closed(uv_handle_t *handle)
{
	free(container_of(handle, struct follower, settle));
}

static void destroy(struct follower *follower)
{
	list_del(&follower->link);
	if (follower->shared)
		munmap(follower->shared, sizeof(*follower->shared));
	close(follower->socket);
	json_decref(follower->allowed);
	for (u32 i = 0; i < PID_NAMESPACES; i++)
		free(follower->descendants[i]);
	pid_namespace_put(pid_namespace(follower->pid));
	uv_close((uv_handle_t *)&follower->settle, on_closed);
}

/* A parent can hear of a death before we do, and what the process leaked is known only then. */
static bool has_settled(const struct follower *follower)
{
	list_for_each(struct client, client, &clients, link)
		if (follows(follower, client->pid) && !process_find_alive(client->shared->number))
			return false;
	return !follower->owns_fabric || !users_are_ending();
}

static void finish_when_settled(uv_timer_t *timer)
{
	struct follower *follower = container_of(timer, struct follower, settle);

	if (!has_settled(follower)) {
		uv_timer_start(timer, finish_when_settled, SETTLE_CHECK_MS, 0);
		return;
	}
	list_for_each(struct client, client, &clients, link)
		note_traffic(follower, client);
	clients_read_reports();
	files_release_closed();
	destroy(follower);
}

static void on_command_ended(void *arg)
{
	struct follower *follower = arg;

	watch_stop(follower->watch);
	finish_when_settled(&follower->settle);
}

static int share_journals(struct follower *follower)
{
	int fd = memfd_create("ibweave-failures", MFD_CLOEXEC), err = -ENOMEM;
	struct message first = { "", 1, NULL, 0, { fd }, 1 };

	if (fd < 0)
		return -errno;
	if (!ftruncate(fd, sizeof(struct followed)))
		follower->shared = sys_mmap(NULL, sizeof(struct followed), PROT_READ | PROT_WRITE,
					    MAP_SHARED, fd, 0);
	if (follower->shared) {
		follower->shared->host = NO_HOST;
		err = message_send(follower->socket, &first, MSG_DONTWAIT);
	}
	close(fd);
	return err;
}

/*
 * {"owns_fabric": true} asks for all failures, also those that belong to no process. The keys of
 * "allowed" are rules that do not count as errors.
 */
static json_t *follow(struct command_call *call)
{
	s32 pid = call->caller->visible_pid ?: call->caller->pid;
	struct follower *follower;
	int ends[2], err;

	if (!pid)
		return command_error(
			"cannot follow failures from another PID namespace without a /proc of this one");
	follower = calloc(1, sizeof(*follower));
	if (!follower || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		free(follower);
		return command_error("cannot follow failures: %s", strerror(errno));
	}
	call->reply_fd = ends[1];
	follower->socket = ends[0];
	follower->pid = pid;
	pid_namespace_get(pid_namespace(pid));
	follower->owns_fabric = json_is_true(json_object_get(call->request, "owns_fabric"));
	follower->allowed = json_incref(json_object_get(call->request, "allowed"));
	uv_timer_init(uv_default_loop(), &follower->settle);
	list_add_tail(&followers, &follower->link);

	err = share_journals(follower);
	if (!err)
		follower->watch = watch_start(dup(follower->socket), on_command_ended, follower);
	if (follower->watch)
		return json_object();
	destroy(follower);
	return command_error("cannot follow failures: %s", strerror(err ? -err : ENOMEM));
}
DAEMON_COMMAND("follow", follow);
