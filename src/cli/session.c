#include "cli/session.h"

#include "cli/call.h"
#include "cli/cli.h"
#include "cli/environment.h"
#include "cli/netdev.h"
#include "daemon/daemon.h"
#include "daemon/files.h"
#include "ipc/paths.h"
#include "ipc/sim_host.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* Above the descriptors that scripts redirect by number. */
#define LEASE_FD_FLOOR 200

static void choose_fabric(struct session *session)
{
	static char name[FABRIC_NAME_MAX + 1];
	u32 salt = 0;

	if (session->host)
		unsetenv(ENV_SIM_HOST);
	if (session->shape.options.netdev) {
		session->fabric = session->fabric ?: netdev_fabric_name();
		return;
	}
	if (session->shape.given) {
		(void)!getrandom(&salt, sizeof(salt), GRND_NONBLOCK);
		snprintf(name, sizeof(name), "run-%d-%06x", getpid(), salt & 0xffffff);
		session->fabric = name;
		session->shape.options.is_private = true;
		return;
	}
	session->fabric = cli_fabric_to_join(session->fabric);
	if (!session->host && getenv(ENV_FABRIC) &&
	    !strcmp(session->fabric, cli_fabric_to_join(NULL)))
		session->host = getenv(ENV_HOST);
}

/* Of the shared fabrics, the default one and those on real interfaces start by themselves. */
static bool starts_by_itself(const struct session *session)
{
	return session->shape.given || session->shape.options.netdev ||
	       !strcmp(session->fabric, DEFAULT_FABRIC);
}

static int start_if_needed(struct session *session)
{
	int result;

	if (!starts_by_itself(session))
		return 0;
	result = cli_connect(session->fabric);
	if (result >= 0) {
		close(result);
		return session->shape.options.netdev ?
			       netdev_check_fabric(session->fabric, &session->shape) :
			       0;
	}
	if (result == -ECONNREFUSED)
		result = shape_start(&session->shape, session->fabric, false);
	if (result > 0 && session->shape.given)
		session->daemon = result;
	return min(result, 0);
}

/* Where an adapter stands in for a switch, it takes its place in SIM_HOST, to say so only once. */
static int follow_sim_host(struct session *session)
{
	static struct sim_host attached;
	char folder[FABRIC_PATH_BYTES];
	int result =
		fabric_path(folder, session->fabric, "") ? 0 : sim_host_resolve(folder, &attached);

	if (result <= 0)
		return result;
	session->host = attached.host;
	return *attached.stand_in && setenv(ENV_SIM_HOST, attached.stand_in, 1) ? -errno : 0;
}

static int join(struct session *session)
{
	json_t *request = json_pack("{s:s, s:s*}", "command", "join", "host", session->host);
	int lease, err;
	json_t *reply = cli_call(session->fabric, request, &lease);

	if (!reply)
		return -EIO;
	if (fcntl(lease, F_DUPFD, LEASE_FD_FLOOR) < 0)
		fcntl(lease, F_SETFD, 0);
	err = environment_enter(session->fabric, json_string_value(json_object_get(reply, "host")),
				!session->shape.options.netdev);
	json_decref(reply);
	return err;
}

int session_enter(struct session *session)
{
	int lock, err;

	/* Only one fabric can have an interface's port, so that shape is never private. */
	session->shape.given &= !session->shape.options.netdev;
	if (session->fabric && session->shape.given) {
		log_error(
			"a shape starts a private fabric, which has no name; to name one, use `ibweave up`");
		return -EINVAL;
	}
	choose_fabric(session);
	if (!starts_by_itself(session) && !cli_fabric_has_existed(session->fabric))
		return cli_check_fabric(session->fabric) ?: cli_not_up(session->fabric);
	lock = shape_lock(session->fabric);
	if (lock < 0)
		return lock;
	err = start_if_needed(session) ?: follow_sim_host(session) ?: join(session);
	close(lock);
	if (err)
		session_leave(session);
	return err;
}

void session_leave(const struct session *session)
{
	if (!session->shape.given)
		return;
	/* One that crashed has been reaped with the command's orphans, and its pid is free. */
	if (session->daemon && !waitpid(session->daemon, NULL, WNOHANG)) {
		kill(session->daemon, SIGNAL_COMMAND_ENDED);
		kill(session->daemon, SIGCONT);
		waitpid(session->daemon, NULL, 0);
	}
	fabric_remove_stale_folder(session->fabric);
	fabric_remove_lock(session->fabric);
}
