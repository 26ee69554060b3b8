#include "cli/cli.h"

#include "base/arena.h"
#include "proto/paths.h"
#include "proto/socket.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *cli_fabric(const char *option)
{
	const char *inherited = getenv(ENV_FABRIC);

	if (option)
		return option;
	return inherited && *inherited ? inherited : DEFAULT_FABRIC;
}

int cli_parse_options(int argc, char **argv, const char **fabric, bool *json)
{
	const struct option options[] = {
		{ "fabric", required_argument, NULL, 'f' },
		{ json ? "json" : NULL, no_argument, NULL, 'j' },
		{},
	};
	int option;

	*fabric = cli_fabric(NULL);
	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'f')
			*fabric = optarg;
		else if (option == 'j' && json)
			*json = true;
		else
			return -EINVAL;
	}
	return 0;
}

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
	log_error("%s must be a folder of yours with mode 0700; or set " ENV_RUNTIME_DIR, runtime);
	return err;
}

int cli_connect(const char *fabric)
{
	char folder[FABRIC_PATH_BYTES];
	int result = cli_check_fabric(fabric);

	if (result)
		return result;
	result = fabric_path(folder, fabric, "") ?: daemon_connect(folder, "");
	if (result < 0 && result != -ECONNREFUSED && result != -EPROTO)
		log_error("cannot reach fabric '%s': %s", fabric, strerror(-result));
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
		log_error("the fabric did not answer: %s", strerror(-err));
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
		log_error("fabric '%s' is not up", fabric);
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

int cli_view(const char *fabric)
{
	int fd, err = 0;
	json_t *reply = cli_call(fabric, json_pack("{s:s}", "command", "view"), &fd);

	if (!reply)
		return -EIO;
	if (!arena_base)
		err = arena_map(fd);
	if (err)
		log_error("cannot map the fabric: %s", strerror(-err));
	else
		arena_extend(json_integer_value(json_object_get(reply, "heap_end")));
	json_decref(reply);
	close(fd);
	return err;
}

int cli_print_json(json_t *value)
{
	int failed = json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY);

	json_decref(value);
	return failed || putchar('\n') == EOF ? EXIT_FAILURE : EXIT_SUCCESS;
}

int cli_number(const char *option, const char *text, u64 low, u64 high, u64 *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (isdigit((u8)*text) && !*end && !errno && *value >= low && *value <= high)
		return 0;
	log_error("%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, low, high,
		  text);
	return -EINVAL;
}
