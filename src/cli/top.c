/* `ibweave top`: its options, its pace and the terminal. */
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/top_report.h"

#include <getopt.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ENTER_SCREEN "\033[?1049h\033[?25l"
#define LEAVE_SCREEN "\033[?25h\033[?1049l"
#define CLEAR_SCREEN "\033[H\033[J"

struct top {
	struct top_view view;
	struct sample sample;
	u64 interval; /* in nanoseconds */
	u64 count;    /* of reports; 0 is no end */
	bool json;
	bool live; /* on a terminal, each report in the place of the last */
};

static volatile sig_atomic_t quitting, must_redraw;
static struct termios cooked;
static bool has_keys;

static int parse_interval(const char *text, u64 *interval)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.01 && seconds <= 3600)) {
		log_error("--interval takes seconds, from 0.01 to 3600, not '%s'", text);
		return -EINVAL;
	}
	*interval = seconds * NS_PER_S;
	return 0;
}

static int parse(struct top *top, int argc, char **argv)
{
	static const struct option options[] = {
		{ "fabric", required_argument, NULL, 'f' },
		{ "interval", required_argument, NULL, 'd' },
		{ "count", required_argument, NULL, 'n' },
		{ "all-ports", no_argument, NULL, 'a' },
		{ "json", no_argument, NULL, 'j' },
		{},
	};
	bool batch = false;
	int option, err = 0;

	while (!err && (option = getopt_long(argc, argv, "d:n:", options, NULL)) != -1) {
		if (option == 'f')
			top->view.fabric = optarg;
		else if (option == 'd')
			err = parse_interval(optarg, &top->interval);
		else if (option == 'n')
			err = cli_number("--count", optarg, 0, UINT32_MAX, &top->count);
		else if (option == 'a')
			top->view.all_ports = true;
		else if (option == 'j')
			top->json = true;
		else
			err = -EINVAL;
		batch |= option == 'n' || option == 'j';
	}
	top->live = !batch && isatty(STDOUT_FILENO);
	return err ?: optind == argc ? 0 : -EINVAL;
}

static void on_signal(int number)
{
	if (number == SIGWINCH)
		must_redraw = true;
	else
		quitting = true;
}

/* Ctrl-Z is off, since it would leave the shell on our screen. */
static void enter_screen(void)
{
	static const int handled[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGWINCH };
	struct termios keys;

	for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
		signal(handled[i], on_signal);
	has_keys = !tcgetattr(STDIN_FILENO, &cooked);
	keys = cooked;
	keys.c_lflag &= ~(ICANON | ECHO);
	keys.c_cc[VMIN] = 1;
	keys.c_cc[VSUSP] = _POSIX_VDISABLE;
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &keys);
	setvbuf(stdout, NULL, _IOFBF, 0);
	fputs(ENTER_SCREEN, stdout);
}

static void leave_screen(void)
{
	fputs(LEAVE_SCREEN, stdout);
	fflush(stdout);
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &cooked);
}

static void draw(struct top *top)
{
	struct winsize size = {};

	must_redraw = false;
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	top->view.rows = size.ws_row ?: UINT_MAX;
	top->view.columns = size.ws_col ?: UINT_MAX;
	fputs(CLEAR_SCREEN, stdout);
	top_print_tables(&top->sample, &top->view);
	fflush(stdout);
}

static void read_key(struct top *top)
{
	char key;

	if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q')
		quitting = true;
	else if (key == 'a')
		top->view.all_ports = !top->view.all_ports;
	must_redraw = true;
}

static void wait_for_next_sample(struct top *top)
{
	struct pollfd keys = { has_keys ? STDIN_FILENO : -1, POLLIN, 0 };
	u64 due = top->sample.time + top->interval, now;

	while (!quitting && (now = clock_now()) < due) {
		if (poll(&keys, 1, div_round_up(due - now, NS_PER_MS)) > 0)
			read_key(top);
		if (must_redraw && !quitting)
			draw(top);
	}
}

static int run_live(struct top *top)
{
	int err = 0;

	enter_screen();
	while (!err && !quitting) {
		draw(top);
		wait_for_next_sample(top);
		err = quitting ? 0 : sample_update(&top->sample, top->view.fabric);
	}
	leave_screen();
	/* The reason went to the screen that we have just left. */
	if (err)
		log_error("lost fabric '%s'", top->view.fabric);
	return err;
}

static int run_batch(struct top *top)
{
	for (u64 done = 0; !top->count || done < top->count; done++) {
		wait_for_next_sample(top);
		if (sample_update(&top->sample, top->view.fabric))
			return -EIO;
		if (done && !top->json)
			putchar('\n');
		(top->json ? top_print_json : top_print_tables)(&top->sample, &top->view);
		if (fflush(stdout))
			return -EIO;
	}
	return 0;
}

static int top_main(int argc, char **argv)
{
	static struct top top = {
		.view = { .rows = UINT_MAX, .columns = UINT_MAX },
		.interval = NS_PER_S,
		.count = 1,
	};

	top.view.fabric = cli_fabric(NULL);
	if (parse(&top, argc, argv))
		return cli_usage();
	if (sample_update(&top.sample, top.view.fabric))
		return EXIT_FAILURE;
	return (top.live ? run_live(&top) : run_batch(&top)) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct subcommand top_subcommand = {
	.name = "top",
	.usage = "[--fabric NAME] [--interval SECONDS] [--count N] [--all-ports] [--json]",
	.summary = "Show live rates and errors, by port and by QP",
	.help = "On a terminal it runs until you press q; a shows all ports. Into a pipe it prints one\n"
		"report.\n\n"
		"  -d, --interval SECONDS  over which rates are measured (1)\n"
		"  -n, --count N           print N reports, one after another; 0 is no end\n"
		"  --all-ports             also switches' ports that have no errors\n"
		"  --json                  print each report as one line of JSON\n",
	.main = top_main,
};
SUBCOMMAND(top_subcommand);
