/* The command line. */
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>

#include "cli.h"

#define MAX_NUMBER 1000000
#define MAX_SIZE 100000000

static const char usage[] =
	"usage: gcnpatch list [--json] [--all] FILE\n"
	"       gcnpatch info FILE\n"
	"       gcnpatch extract FILE --kernel K [--target T] -o CODE\n"
	"       gcnpatch disasm FILE [--kernel K] [--target T] [--all] [-o FILE.s]\n"
	"       gcnpatch patch FILE --kernel K [--target T] [--code CODE | --asm FILE.s] -o OUT\n"
	"                      [--vgprs N] [--sgprs N] [--agprs N] [--lds N] [--scratch N]\n"
	"                      [--workgroup-size N] [--grow] [--trust-pc] [--strip-ir]\n"
	"       gcnpatch diff A B\n";

static const char help[] =
	"\n"
	"Replaces an AMD GPU kernel's machine code inside its binary. FILE is never changed.\n"
	"\n"
	"  -k, --kernel K    the name of a kernel or function, as list prints it\n"
	"  -t, --target T    the chip, such as gfx90a or gfx90a:xnack+\n"
	"      --copy N      the Nth kernel of that name and target, where there are several\n"
	"      --all         also the functions that are not kernels\n"
	"  -o, --output OUT  where to write; - is the standard output\n"
	"      --code CODE   new machine code, as extract writes it\n"
	"      --asm FILE.s  new assembly text, as disasm writes it\n"
	"      --grow        make room for code that is longer than the old\n"
	"      --vgprs N, --sgprs N, --agprs N\n"
	"                    raise the kernel's count of registers\n"
	"      --lds N, --scratch N\n"
	"                    set the bytes of LDS for a work-group, or of scratch for a work-item\n"
	"      --workgroup-size N\n"
	"                    lower the largest work-group that the kernel allows\n"
	"      --trust-pc    go on where code moves and an address in it cannot be followed\n"
	"      --strip-ir    remove the IR, from which a driver could rebuild the old code\n"
	"\n"
	"gcnpatch(1) has a worked example.\n";

static const struct option long_options[] = {
	{ "kernel", required_argument, NULL, 'k' },
	{ "target", required_argument, NULL, 't' },
	{ "copy", required_argument, NULL, 'n' },
	{ "output", required_argument, NULL, 'o' },
	{ "code", required_argument, NULL, 'c' },
	{ "asm", required_argument, NULL, 'a' },
	{ "vgprs", required_argument, NULL, 'V' },
	{ "sgprs", required_argument, NULL, 'S' },
	{ "agprs", required_argument, NULL, 'A' },
	{ "lds", required_argument, NULL, 'L' },
	{ "scratch", required_argument, NULL, 'P' },
	{ "workgroup-size", required_argument, NULL, 'W' },
	{ "trust-pc", no_argument, NULL, 'T' },
	{ "all", no_argument, NULL, 'l' },
	{ "grow", no_argument, NULL, 'g' },
	{ "strip-ir", no_argument, NULL, 's' },
	{ "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'v' },
	{ NULL, 0, NULL, 0 },
};

static const struct command {
	const char *name;
	int (*run)(const struct options *options);
	int files;
	const char *allowed, *required; /* options, by their letters above */
} commands[] = {
	{ "list", run_list, 1, "ktnjl", "" },
	{ "info", run_info, 1, "t", "" },
	{ "extract", run_extract, 1, "ktno", "ko" },
	{ "disasm", run_disasm, 1, "ktnol", "" },
	{ "patch", run_patch, 1, "ktnocaVSALPWTgs", "ko" },
	{ "diff", run_diff, 2, "t", "" },
};

int complain(const char *format, ...)
{
	va_list args;

	fflush(stdout);
	fputs("gcnpatch: ", stderr);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	return STATUS_FAILED;
}

int library_failure(const struct options *options)
{
	return complain("%s: %s", options->paths[0], gcnpatch_error());
}

static const char *option_name(int letter)
{
	const struct option *option = long_options;

	while (option->val != letter)
		option++;
	return option->name;
}

static int parse_range(int letter, const char *text, unsigned int least, unsigned int most,
		       unsigned int *number)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (!*text || *end || value < least || value > most)
		return complain("--%s takes a number from %u to %u, not \"%s\"",
				option_name(letter), least, most, text);
	*number = value;
	return STATUS_OK;
}

static int parse_number(int letter, const char *text, unsigned int *number)
{
	return parse_range(letter, text, 1, MAX_NUMBER, number);
}

static int take_option(int letter, const char *argument, struct options *options)
{
	switch (letter) {
	case 'k':
		options->query.name = argument;
		return STATUS_OK;
	case 't':
		options->query.target = argument;
		return STATUS_OK;
	case 'o':
		options->output = argument;
		return STATUS_OK;
	case 'c':
		options->code = argument;
		return STATUS_OK;
	case 'a':
		options->assembly = argument;
		return STATUS_OK;
	case 'g':
		options->change.request.grow = true;
		return STATUS_OK;
	case 's':
		options->change.request.strip_ir = true;
		return STATUS_OK;
	case 'j':
		options->json = true;
		return STATUS_OK;
	case 'l':
		options->all = true;
		return STATUS_OK;
	case 'T':
		options->change.trust_pc = true;
		return STATUS_OK;
	case 'L':
		options->change.lds_size = &options->lds_size;
		return parse_range(letter, argument, 0, MAX_SIZE, &options->lds_size);
	case 'P':
		options->change.scratch_size = &options->scratch_size;
		return parse_range(letter, argument, 0, MAX_SIZE, &options->scratch_size);
	case 'W':
		return parse_number(letter, argument, &options->change.workgroup_size);
	case 'n':
		return parse_number(letter, argument, &options->query.copy);
	case 'V':
		return parse_number(letter, argument, &options->change.request.registers.vgprs);
	case 'S':
		return parse_number(letter, argument, &options->change.request.registers.sgprs);
	case 'A':
		return parse_number(letter, argument, &options->change.request.registers.agprs);
	case 'h':
		printf("%s%s", usage, help);
		exit(STATUS_OK);
	case 'v':
		puts("gcnpatch " GCNPATCH_VERSION);
		exit(STATUS_OK);
	default: /* getopt_long() has said why */
		return STATUS_FAILED;
	}
}

static int check_options(const struct command *command, const bool *given)
{
	for (const struct option *option = long_options; option->name; option++) {
		if (given[option->val] && !strchr(command->allowed, option->val))
			return complain("%s does not take --%s", command->name, option->name);
		if (!given[option->val] && strchr(command->required, option->val))
			return complain("%s needs --%s", command->name, option->name);
	}
	if (command->run != run_patch)
		return STATUS_OK;
	for (const char *setting = "VSALPWs"; *setting && !given['c'] && !given['a']; setting++) {
		if (given[(int)*setting])
			return STATUS_OK;
	}
	if (given['c'] == given['a'])
		return complain(
			"patch needs either --code or --asm, unless it only changes settings");
	return STATUS_OK;
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++) {
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	}
	complain("there is no command \"%s\"", name);
	return NULL;
}

static const struct command *parse(int argc, char **argv, struct options *options)
{
	const struct command *command;
	bool given[128] = { false };
	int letter;

	while ((letter = getopt_long(argc, argv, "k:t:o:h", long_options, NULL)) != -1) {
		if (take_option(letter, optarg, options))
			return NULL;
		given[letter] = true;
	}
	command = optind < argc ? find_command(argv[optind++]) : NULL;
	if (!command || check_options(command, given))
		return NULL;
	if (argc - optind != command->files) {
		complain("%s takes %s", command->name,
			 command->files == 1 ? "one file" : "two files");
		return NULL;
	}
	memcpy(options->paths, argv + optind, command->files * sizeof(*argv));
	return command;
}

static int open_files(const struct command *command, struct options *options)
{
	const char *target = options->query.target;

	for (int i = 0; i < command->files; i++) {
		if (gcnpatch_open(options->paths[i], &options->files[i]) ||
		    (target && gcnpatch_assume_target(options->files[i], target)))
			return complain("%s", gcnpatch_error());
	}
	return STATUS_OK;
}

/* Unlike SIG_IGN, a handler is not passed on to the programs that we run. */
static void ignore(int signal)
{
	(void)signal;
}

int main(int argc, char **argv)
{
	struct options options = { 0 };
	const struct command *command;
	int failed, status;

	signal(SIGPIPE, ignore);
	command = parse(argc, argv, &options);
	if (!command) {
		fputs(usage, stderr);
		return STATUS_USAGE;
	}
	failed = command->run == run_diff ? STATUS_TROUBLE : STATUS_FAILED;
	exit_when_out_of_memory(failed);
	status = open_files(command, &options) ? failed : command->run(&options);
	gcnpatch_close(options.files[0]);
	gcnpatch_close(options.files[1]);
	if ((fflush(stdout) || ferror(stdout)) && !reader_has_gone()) {
		complain("cannot write the standard output");
		return failed;
	}
	return status;
}
