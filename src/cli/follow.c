#include "cli/follow.h"

#include "base/log.h"
#include "base/sys.h"
#include "cli/call.h"
#include "cli/explanation.h"
#include "daemon/failures.h"
#include "daemon/followers.h"
#include "ipc/socket.h"
#include "net/fabric.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

static struct follow_options options;
static const struct followed *followed;
static u32 printed;

enum form {
	AS_IT_HAPPENS,
	WHOLE,
	REPEATS_ONLY
};

int follow_allow(struct follow_options *chosen, const char *rules)
{
	chosen->allowed = chosen->allowed ?: json_object();
	for (const char *at = rules;; at++) {
		char rule[sizeof(((struct cause *)0)->rule)];
		size_t length = 0;

		at += strspn(at, " ");
		for (; length < sizeof(rule) - 1 && (isalnum((u8)*at) || *at == '-'); at++)
			rule[length++] = tolower((u8)*at);
		rule[length] = '\0';
		at += strspn(at, " ");
		if (!length || (*at && *at != ',')) {
			log_error("--allow takes rules and commas, such as no-listener,in-use");
			return -EINVAL;
		}
		json_object_set_new(chosen->allowed, rule, json_true());
		if (!*at)
			return 0;
	}
}

static int map_journals(int socket)
{
	char byte;
	struct message first = { &byte, 1, NULL, 0, {}, 0 };
	int err = message_receive(socket, &first, 0) ?: first.num_fds ? 0 : -EMFILE;

	if (!err)
		followed =
			sys_mmap(NULL, sizeof(*followed), PROT_READ, MAP_SHARED, first.fds[0], 0);
	message_close_fds(&first);
	if (!followed)
		log_error("cannot follow failures: %s", strerror(err ? -err : ENOMEM));
	return followed ? 0 : -EIO;
}

int follow_start(const char *fabric, bool owns_fabric, struct follow_options chosen)
{
	json_t *request = json_pack("{s:s, s:b, s:O*}", "command", "follow", "owns_fabric",
				    owns_fabric, "allowed", chosen.allowed);
	int socket;
	json_t *reply = cli_call(fabric, request, &socket);

	if (!reply)
		return -EIO;
	json_decref(reply);
	options = chosen;
	prctl(PR_SET_CHILD_SUBREAPER, !owns_fabric);
	/* The command shares the stream, so each record goes out in one write. */
	setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
	/* Records name hosts by number. */
	return map_journals(socket) ?: cli_view(fabric) ?: socket;
}

static void print(const struct journal_entry *shared, enum form form)
{
	struct journal_entry entry = *shared;
	json_t *record;

	if (form == AS_IT_HAPPENS) {
		entry.count = 1;
		entry.last_time = entry.failure.time;
	}
	if (!options.explain && json_object_get(options.allowed, entry.failure.cause.rule))
		return;
	record = failure_json(&entry);
	if (options.json) {
		json_dumpf(record, stderr, JSON_COMPACT);
		fputc('\n', stderr);
	} else if (form == REPEATS_ONLY) {
		explanation_print_repeats(stderr, record);
	} else {
		explanation_print(stderr, record, true);
	}
	fflush(stderr);
	json_decref(record);
}

bool follow_print(int fd)
{
	char byte;
	long result = sys_read(fd, &byte, 1);

	/* Acquire: pairs with journal_add(). */
	while (options.explain && printed < load_acquire(&followed->failures.length))
		print(&followed->failures.entries[printed++], AS_IT_HAPPENS);
	return result > 0 || result == -EINTR;
}

static void print_rest(const struct journal *journal, u32 already)
{
	for (u32 i = 0; i < journal->length; i++)
		if (i >= already || journal->entries[i].count > 1)
			print(&journal->entries[i], i < already ? REPEATS_ONLY : WHOLE);
	if (!options.json)
		explanation_note_omitted(journal->omitted);
}

static bool report_errors(void)
{
	print_rest(&followed->leaks, 0);
	if (followed->errors && !options.json)
		log_error("the run had %" PRIu64 " error%s", followed->errors,
			  followed->errors == 1 ? "" : "s");
	return followed->errors;
}

static bool report_no_traffic(void)
{
	json_t *why, *record;

	if (followed->has_traffic)
		return false;
	if (followed->host == NO_HOST)
		why = json_string("no program opened an adapter");
	else if (!followed->on_several_hosts)
		why = json_sprintf("every program that opened an adapter was on %s",
				   host_at(followed->host)->name);
	else
		why = json_string(
			"programs opened adapters, but no message reached a QP on another port");
	record = json_pack("{s:s, s:o}", "kind", "no-traffic", "detail", why);
	if (options.json) {
		json_dumpf(record, stderr, JSON_COMPACT);
		fputc('\n', stderr);
	} else {
		log_error("no data crossed the fabric: %s", json_string_value(why));
	}
	fflush(stderr);
	json_decref(record);
	return true;
}

bool follow_finish(int fd)
{
	bool has_errors;

	shutdown(fd, SHUT_WR);
	while (follow_print(fd))
		;
	close(fd);

	if (options.explain || (options.fail_on_error && followed->errors))
		print_rest(&followed->failures, printed);
	has_errors = options.fail_on_error && report_errors();
	return (options.require_traffic && report_no_traffic()) || has_errors;
}
