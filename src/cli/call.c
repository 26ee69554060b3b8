#include "cli/call.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/sys.h"
#include "cli/json.h"
#include "ipc/paths.h"
#include "ipc/socket.h"

#include <string.h>
#include <unistd.h>

int cli_check_fabric(const char *fabric)
{
	char runtime[FABRIC_PATH_BYTES];
	int err;

	if (!fabric_name_valid(fabric)) {
		log_error("'%s' cannot name a fabric: use up to %d letters, digits, '-' and '_'",
			  fabric, FABRIC_NAME_MAX);
		return -EINVAL;
	}
	err = runtime_check();
	if (!err || err == -ENOENT)
		return 0;
	runtime_path(runtime);
	if (err == -EACCES)
		log_error("%s must be a folder of yours with mode 0700; or set " ENV_RUNTIME_DIR,
			  runtime);
	else
		log_error("cannot use the runtime folder %s: %s", runtime, strerror(-err));
	return err;
}

bool cli_has_file(char path[FABRIC_PATH_BYTES], const char *fabric, const char *suffix)
{
	return !fabric_path(path, fabric, suffix) && !access(path, F_OK);
}

/* A cleaner of /tmp may have taken the lock of a fabric that is still up. */
bool cli_fabric_has_existed(const char *fabric)
{
	char path[FABRIC_PATH_BYTES];

	return !strcmp(fabric, DEFAULT_FABRIC) || cli_has_file(path, fabric, LOCK_SUFFIX) ||
	       cli_has_file(path, fabric, "");
}

int cli_not_up(const char *fabric)
{
	log_error("fabric '%s' is not up; `ibweave up` starts one", fabric);
	return -ECONNREFUSED;
}

int cli_connect(const char *fabric)
{
	char folder[FABRIC_PATH_BYTES];
	int result = cli_check_fabric(fabric);

	if (result)
		return result;
	result = fabric_path(folder, fabric, "") ?: daemon_connect(folder, "");
	if (result < 0 && result != -ECONNREFUSED && result != -EPROTO)
		log_error("cannot reach fabric '%s': %s", fabric, daemon_strerror(result));
	return result;
}

static json_t *exchange_json(int socket, char *text, int *fd)
{
	struct rpc_request request = { .op = OP_COMMAND };
	struct reply reply;
	struct message out = { &request, sizeof(request), text, strlen(text), {}, 0 };
	struct message in = { &reply, sizeof(reply), NULL, 0, {}, 0 };
	json_t *value = NULL;
	FILE *file;
	int err;

	err = out.data_size > MESSAGE_MAX_DATA ? -E2BIG : message_exchange(socket, &out, &in);
	err = err ?: reply.result ?: in.num_fds ? 0 : -EMFILE;
	if (err) {
		log_error("the fabric did not answer: %s", daemon_strerror(err));
		return NULL;
	}
	if (fd && in.num_fds > 1)
		*fd = in.fds[--in.num_fds];
	file = fdopen(dup(in.fds[0]), "r");
	if (file) {
		value = json_loadf(file, JSON_DECODE_ANY, NULL);
		fclose(file);
	}
	message_close_fds(&in);
	return value;
}

json_t *cli_call(const char *fabric, json_t *request, int *fd)
{
	char *text = json_dumps(request, JSON_COMPACT);
	int socket = text ? cli_connect(fabric) : -EILSEQ;
	json_t *reply = NULL;
	const char *error;

	if (fd)
		*fd = -1;
	if (!text)
		log_error("an argument is not valid UTF-8");
	if (socket == -ECONNREFUSED)
		cli_not_up(fabric);
	if (socket >= 0) {
		reply = exchange_json(socket, text, fd);
		close(socket);
	}
	free(text);
	json_decref(request);

	error = json_string_value(json_object_get(reply, "error"));
	if (!error)
		return reply;
	log_error("%s", error);
	json_decref(reply);
	if (fd)
		close(exchange(fd, -1));
	return NULL;
}

/* The view stays that of the fabric that we first saw, even if its name starts another. */
static int map_view(const char *fabric, int fd)
{
	static ino_t viewed;
	struct stat arena = {};
	int err = sys_fstat(fd, &arena);

	if (!err && viewed && viewed != arena.st_ino) {
		log_error("fabric '%s' has stopped", fabric);
		return -ESRCH;
	}
	viewed = arena.st_ino;
	if (!err && !arena_base)
		err = arena_map(fd);
	if (err)
		log_error("cannot map the fabric: %s", strerror(-err));
	return err;
}

int cli_view(const char *fabric)
{
	int fd, err;
	json_t *reply = cli_call(fabric, json_pack("{s:s}", "command", "view"), &fd);

	if (!reply)
		return -EIO;
	err = map_view(fabric, fd);
	if (!err)
		arena_extend(number_of(reply, "heap_end"));
	json_decref(reply);
	close(fd);
	return err;
}
