/* ibsim's console. What concerns the fabric goes to its daemon, a line at a time. */
#include "topology/console.h"

#include "cli/call.h"
#include "cli/cli.h"
#include "daemon/command.h"
#include "topology/text.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_DEPTH 16

struct console {
	const char *fabric;
	unsigned int depth;
	bool failed, done;
};

static void run_file(struct console *console, const char *path, const struct source *from);

/* Consumes @line. */
static void ask_daemon(struct console *console, json_t *line, const struct source *at)
{
	json_t *reply = cli_call(console->fabric,
				 json_pack("{s:s, s:o}", "command", "console", "line", line), NULL);
	const char *refusal = json_string_value(json_object_get(reply, "refused"));

	fputs(json_string_value(json_object_get(reply, "output")) ?: "", stdout);
	fflush(stdout);
	if (refusal)
		source_error(at, "%s", refusal);
	console->failed |= refusal || !reply;
	console->done = !reply;
	json_decref(reply);
}

static void run_line(struct console *console, char *line, const struct source *at)
{
	json_t *original = json_text(line);
	struct console_command command;
	char why[256];

	if (console_parse(&line, &command, why, sizeof(why))) {
		source_error(at, "%s", why);
		console->failed = true;
	} else if (command.verb < CONSOLE_START) {
		ask_daemon(console, json_incref(original), at);
	} else if (command.verb == CONSOLE_WAIT) {
		sleep(min(command.numbers[0], INT_MAX));
	} else if (command.verb == CONSOLE_HELP) {
		console_print_help(stdout);
	} else if (command.verb == CONSOLE_SCRIPT) {
		run_file(console, line, at);
	} else if (command.verb == CONSOLE_ECHO) {
		puts(printable(line, strlen(line) + 1, line));
	} else if (command.verb == CONSOLE_QUIT) {
		console->done = true;
	}
	fflush(stdout);
	json_decref(original);
}

static void run_text(struct console *console, struct text *text)
{
	bool interactive = isatty(fileno(text->stream));
	int result = 1;

	while (!console->done && result > 0) {
		if (interactive)
			fputs("sim> ", stderr);
		result = text_next_line(text);
		if (result > 0)
			run_line(console, text->line, &text->at);
	}
	if (interactive && !result)
		fputc('\n', stderr);
	console->failed |= result < 0;
}

static void run_file(struct console *console, const char *path, const struct source *from)
{
	bool is_stdin = !from && !strcmp(path, "-");
	struct text *text = NULL;
	FILE *stream;

	if (from && console->depth > MAX_DEPTH) {
		source_error(from, "scripts nest more than %u deep; does one run itself?",
			     MAX_DEPTH);
		console->failed = console->done = true;
		return;
	}
	stream = is_stdin ? stdin : fopen(path, "re");
	if (stream)
		text = text_open(stream, is_stdin ? "standard input" : path);
	if (!text) {
		if (from)
			source_error(from, "cannot read %s: %s", path, strerror(errno));
		else
			log_error("%s: %s", path, strerror(errno));
		console->failed = true;
		return;
	}
	console->depth++;
	run_text(console, text);
	console->depth--;
	text_close(text);
}

static int console_main(int argc, char **argv)
{
	struct console console = {};

	if (cli_parse_options(argc, argv, &console.fabric, NULL))
		return cli_usage();
	/* An empty line finds out whether the fabric is there, before anyone types. */
	ask_daemon(&console, json_string(""), NULL);
	if (optind == argc && !console.done)
		run_file(&console, "-", NULL);
	for (int i = optind; i < argc && !console.done; i++)
		run_file(&console, argv[i], NULL);
	return console.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct subcommand console_subcommand = {
	.name = "console",
	.usage = "[--fabric NAME] [SCRIPT...]",
	.summary = "Run ibsim's console commands",
	.help = "Without a script it reads standard input; \"Help\" lists the commands. It goes on\n"
		"after a command that fails, and then exits with 1.\n",
	.main = console_main,
};
SUBCOMMAND(console_subcommand);
