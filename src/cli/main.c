/* The `ibweave` command: finds the subcommand, and answers --help and --version. */
#include "cli/cli.h"
#include "cli/library.h"
#include "ipc/socket.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

DECLARE_TABLE(subcommands);

static const struct subcommand *running;

static void print_usage(FILE *to)
{
	const char *form = running->usage, *label = "usage:";

	do {
		int length = strcspn(form, "\n");

		fprintf(to, "%-6s ibweave %s %.*s\n", label, running->name, length, form);
		label = "";
		form += length;
	} while (*form++);
}

int cli_usage(void)
{
	print_usage(stderr);
	fprintf(stderr, "See `ibweave %s --help`.\n", running->name);
	return EXIT_USAGE;
}

static const struct subcommand *next_by_name(const struct subcommand *after)
{
	const struct subcommand *next = NULL;

	for_each_registered(struct subcommand, it, subcommands)
		if ((!after || strcmp(it->name, after->name) > 0) &&
		    (!next || strcmp(it->name, next->name) < 0))
			next = it;
	return next;
}

static void print_overview(FILE *to)
{
	fputs("usage: ibweave COMMAND [OPTION...]\n\n"
	      "An InfiniBand or RoCE fabric in user space. To try it: ibweave run ibv_devinfo\n\n",
	      to);
	for (const struct subcommand *it = next_by_name(NULL); it; it = next_by_name(it))
		fprintf(to, "  %-10s%s\n", it->name, it->summary);
	fputs("\nSee `ibweave COMMAND --help`, or `man ibweave`.\n", to);
}

static bool is_help(const char *word)
{
	return word && (!strcmp(word, "--help") || !strcmp(word, "-h"));
}

/* After the first argument, a --help might be meant for the user's command. */
static bool asks_for_help(char **arguments)
{
	if (running->takes_command)
		return is_help(*arguments);
	for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
		if (is_help(*arguments))
			return true;
	return false;
}

static int run_subcommand(int argc, char **argv, bool only_help)
{
	for_each_registered(struct subcommand, it, subcommands)
		if (!strcmp(it->name, argv[0]))
			running = it;
	if (!running) {
		log_error("there is no command '%s'", argv[0]);
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (!only_help && !asks_for_help(argv + 1)) {
		argv[0] = "ibweave"; /* which getopt starts its messages with */
		return running->main(argc, argv);
	}

	print_usage(stdout);
	printf("\n%s.\n", running->summary);
	if (running->help)
		printf("\n%s", running->help);
	return EXIT_SUCCESS;
}

/* With a standard stream closed, our own descriptors would take its place. */
static void reserve_standard_streams(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		;
	close(fd);
}

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;

	reserve_standard_streams();
	if (argc && !strcmp(basename(argv[0]), RSH_PROGRAM)) {
		argv[0] = "rsh";
		return run_subcommand(argc, argv, false);
	}
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (argc > 2 && !strcmp(argv[1], "help"))
		status = run_subcommand(argc - 2, argv + 2, true);
	else if (is_help(argv[1]) || !strcmp(argv[1], "help"))
		print_overview(stdout);
	else if (!strcmp(argv[1], "--version"))
		printf("ibweave %s\n", ibweave_version);
	else
		status = run_subcommand(argc - 1, argv + 1, false);

	/* A subcommand may have flushed already, and then only the stream's flag tells. */
	if (fflush(stdout) || ferror(stdout)) {
		log_error("cannot write to standard output");
		return status ?: EXIT_FAILURE;
	}
	return status;
}
