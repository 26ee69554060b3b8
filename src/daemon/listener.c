/* The socket on which the daemon accepts connections. A daemon that loses it stops. */
#include "base/log.h"
#include "base/sys.h"
#include "daemon/daemon.h"
#include "daemon/reserve.h"
#include "ipc/paths.h"
#include "ipc/socket.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <uv.h>

static uv_poll_t listener;
static int listener_fd;
static char path[FABRIC_PATH_BYTES];
static struct stat bound;

static int accept_next(void)
{
	return sys_call(accept4, listener_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

/* Returns false if the connection is still waiting. */
static bool refuse_next(void)
{
	int fd;

	reserve_release();
	fd = accept_next();
	if (fd >= 0) {
		socket_refuse(fd, -ENFILE);
		close(fd);
	}
	reserve_fill();
	return fd >= 0;
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
	int fd = accept_next();

	if (fd >= 0)
		connection_start(fd);
	else if (fd != -EAGAIN && !refuse_next())
		uv_poll_stop(poll); /* until listener_check(), or the loop would spin */
}

static bool is_reachable(void)
{
	struct stat now;

	if (stat(path, &now))
		return errno != ENOENT && errno != ENOTDIR;
	return now.st_dev == bound.st_dev && now.st_ino == bound.st_ino;
}

void listener_check(void)
{
	if (!is_reachable()) {
		log_error("stopping, because %s has been removed", path);
		daemon_stop();
	} else if (!uv_is_active((uv_handle_t *)&listener)) {
		uv_poll_start(&listener, UV_READABLE, on_connection);
	}
}

int listener_start(void)
{
	static const struct sockaddr_un address = { AF_UNIX, SOCKET_FILE };

	listener_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (listener_fd < 0 ||
	    bind(listener_fd, (const struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener_fd, SOMAXCONN) || stat(SOCKET_FILE, &bound))
		return -errno;
	return fabric_path(path, daemon_state.name, "/" SOCKET_FILE)	       ?:
		       uv_poll_init(uv_default_loop(), &listener, listener_fd) ?:
		       uv_poll_start(&listener, UV_READABLE, on_connection);
}
