/* `ibweave explain`: a fabric's failures, from its daemon or from the file that it left. */
#include "cli/call.h"
#include "cli/cli.h"
#include "cli/explanation.h"
#include "cli/json.h"
#include "daemon/failures.h"
#include "daemon/files.h"
#include "ipc/paths.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static json_t *read_file(const char *path)
{
	json_error_t error;
	json_t *journal = json_load_file(path, 0, &error);
	int version = number_of(journal, "version");

	if (!journal && !error.position &&
	    json_error_code(&error) == json_error_premature_end_of_input)
		log_error(
			"%s is empty: there were failures, but the disk was too full to save them",
			path);
	else if (!journal)
		log_error("%s: at byte %d: %s", path, error.position, error.text);
	else if (version > FAILURES_VERSION)
		log_error("%s has version %d of the format, which needs a newer ibweave", path,
			  version);
	else if (version < 1 || !json_is_array(json_object_get(journal, "failures")))
		log_error("%s is not a journal of failures", path);
	else
		return journal;
	json_decref(journal);
	return NULL;
}

/* Only a fabric that had failures leaves a journal. */
static json_t *read_stopped(const char *fabric)
{
	char path[FABRIC_PATH_BYTES];

	if (cli_has_file(path, fabric, FAILURES_SUFFIX))
		return read_file(path);
	if (cli_fabric_has_existed(fabric))
		return json_pack("{s:[]}", "failures");
	log_error("there has been no fabric '%s'", fabric);
	return NULL;
}

/* The lock keeps a fabric whose last user has just left from stopping between two requests. */
static json_t *read_journal(const char *fabric)
{
	int socket = cli_connect(fabric), lock = -1;
	char path[FABRIC_PATH_BYTES];
	json_t *journal = NULL;

	if (socket >= 0 && cli_has_file(path, fabric, LOCK_SUFFIX)) {
		close(socket);
		lock = fabric_lock(fabric, true);
		socket = cli_connect(fabric);
	}
	if (socket >= 0)
		journal = cli_call(fabric, json_pack("{s:s}", "command", "failures"), NULL);
	else if (socket == -ECONNREFUSED)
		journal = read_stopped(fabric);
	close(socket);
	close(lock);
	return journal;
}

static int explain_main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;
	json_t *journal, *failures, *record;
	const char *fabric;
	bool json = false;
	size_t i;

	if (cli_parse_options(argc, argv, &fabric, &json) || optind != argc)
		return cli_usage();
	journal = read_journal(fabric);
	if (!journal)
		return EXIT_FAILURE;

	failures = json_object_get(journal, "failures");
	if (json)
		status = cli_print_json(json_incref(failures));
	else if (!json_array_size(failures))
		log_error("nothing has failed on fabric '%s'", fabric);
	else
		json_array_foreach(failures, i, record)
			explanation_print(stdout, record, true);
	fflush(stdout);
	explanation_note_omitted(number_of(journal, "omitted"));
	json_decref(journal);
	return status;
}

static const struct subcommand explain = {
	.name = "explain",
	.usage = "[--fabric NAME] [--json]",
	.summary = "Say why recent operations failed",
	.help = "Error completions, dropped packets, refused calls and failed connections, oldest\n"
		"first. They outlive their process and the fabric, until it is started again.\n",
	.main = explain_main,
};
SUBCOMMAND(explain);
