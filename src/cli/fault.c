/* `ibweave fault`. The daemon reads the faults' own options (daemon/fault_options.c). */
#include "cli/fault.h"

#include "cli/call.h"
#include "cli/cli.h"
#include "cli/json.h"
#include "daemon/command.h"
#include "ipc/paths.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

int fault_collect(json_t **list, const char *text)
{
	wordexp_t split;
	json_t *words;

	if (wordexp(text, &split, WRDE_NOCMD)) {
		log_error("cannot split the fault '%s' into words: check its quotes", text);
		return -EINVAL;
	}
	words = json_array();
	for (size_t i = 0; i < split.we_wordc; i++)
		json_array_append_new(words, json_text(split.we_wordv[i]));
	wordfree(&split);
	*list = *list ?: json_array();
	return json_array_append_new(*list, words) ? -ENOMEM : 0;
}

int fault_inject_for_run(const char *fabric, json_t *list)
{
	json_t *reply = cli_call(fabric,
				 json_pack("{s:s, s:o, s:s}", "command", "fault-add", "faults",
					   list, "run_host", getenv(ENV_HOST)),
				 NULL);

	json_decref(reply);
	return reply ? 0 : -EINVAL;
}

/* @argv starts at "add". It prints the fault's id. */
static int add(const char *fabric, bool json, int argc, char **argv)
{
	json_t *words = json_array(), *reply, *added;

	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--json"))
			json = true;
		else if (!strcmp(argv[i], "--fabric") && i + 1 < argc)
			fabric = argv[++i];
		else if (!strncmp(argv[i], "--fabric=", strlen("--fabric=")))
			fabric = argv[i] + strlen("--fabric=");
		else
			json_array_append_new(words, json_text(argv[i]));
	}
	reply = cli_call(fabric, json_pack("{s:s, s:[o]}", "command", "fault-add", "faults", words),
			 NULL);
	if (!reply)
		return EXIT_FAILURE;
	added = json_incref(json_array_get(reply, 0));
	json_decref(reply);
	if (json)
		return cli_print_json(added);
	printf("%lld\n", number_of(added, "id"));
	json_decref(added);
	return EXIT_SUCCESS;
}

static int list(const char *fabric, bool json)
{
	json_t *reply = cli_call(fabric, json_pack("{s:s}", "command", "fault-list"), NULL), *fault;
	size_t i;

	if (!reply)
		return EXIT_FAILURE;
	if (json)
		return cli_print_json(reply);
	if (json_array_size(reply))
		printf("%4s %10s %10s  %s\n", "ID", "SEEN", "STRUCK", "FAULT");
	json_array_foreach(reply, i, fault)
		printf("%4lld %10lld %10lld  %s\n", number_of(fault, "id"),
		       number_of(fault, "seen"), number_of(fault, "struck"),
		       text_of(fault, "fault").text);
	json_decref(reply);
	return EXIT_SUCCESS;
}

static int clear(const char *fabric, const char *which)
{
	json_t *reply;
	u64 id = 0;

	if (which && cli_number("clear", which, 1, UINT32_MAX, &id))
		return EXIT_USAGE;
	reply = cli_call(fabric,
			 json_pack("{s:s, s:I}", "command", "fault-clear", "id", (json_int_t)id),
			 NULL);
	json_decref(reply);
	return reply ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int fault_main(int argc, char **argv)
{
	const char *fabric;
	bool json = false;
	int adding = 1;

	/* What follows "add" is for the daemon to read, and must be kept from getopt. */
	while (adding < argc &&
	       (strcmp(argv[adding], "add") != 0 || !strcmp(argv[adding - 1], "--fabric")))
		adding++;
	if (cli_parse_options(adding, argv, &fabric, &json))
		return cli_usage();
	if (optind == adding && adding + 1 < argc)
		return add(fabric, json, argc - adding, argv + adding);
	if (argc - optind == 1 && !strcmp(argv[optind], "list"))
		return list(fabric, json);
	if (optind < argc && argc - optind <= 2 && !strcmp(argv[optind], "clear"))
		return clear(fabric, argv[optind + 1]);
	return cli_usage();
}

static const struct subcommand fault_subcommand = {
	.name = "fault",
	.usage = "add [--fabric NAME] KIND [OPTION...]\n"
		 "list [--fabric NAME] [--json]\n"
		 "clear [--fabric NAME] [ID]",
	.summary = "Inject faults, list them, or end them",
	.help = "KIND, and what it counts:\n"
		"  drop                                    packets\n"
		"  delay --time TIME                       messages\n"
		"  flap [--down TIME] [--up TIME]          messages\n"
		"  degrade [--width 1x] [--speed SDR] [--symbol-errors N]\n"
		"  completion --status NAME                work requests that the host posts\n"
		"  call --verb NAME --errno NAME           calls of that verb\n"
		"  cq-overrun, qp-fatal                    work requests from or to the host\n"
		"  device-fatal, host-crash                the same\n\n"
		"OPTION:\n"
		"  --host HOST              only on this host, or traffic from or to it\n"
		"  --node NODE              only on this adapter or switch\n"
		"  --after N                let the first N go by\n"
		"  --count N                strike at most N times; else until cleared\n"
		"  --rate RATE              strike each with this chance: 0.05 or 5%\n"
		"  --seed N                 for --rate, in place of the fabric's\n"
		"For the first four kinds:\n"
		"  --link NODE[:PORT]       only on this cable\n"
		"  --traffic data|mads|both\n"
		"  --attribute ID           drop or delay only MADs with this attribute\n\n"
		"TIME is such as 50us, 10ms or 2s. `add` prints the fault's ID.\n",
	.main = fault_main,
};
SUBCOMMAND(fault_subcommand);
