#include "daemon/failures.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/sys.h"
#include "daemon/command.h"
#include "daemon/daemon.h"
#include "daemon/files.h"
#include "daemon/followers.h"
#include "daemon/reserve.h"
#include "ipc/paths.h"
#include "shm/pid.h"
#include "uapi/client.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

/* Only a daemon that is killed loses anything by this. */
#define SAVE_INTERVAL_MS 1000

static struct journal journal;
static char path[FABRIC_PATH_BYTES];
static uv_timer_t save_timer;
static bool unsaved;

static json_t *seconds_json(u64 ns)
{
	return json_real((double)ns / NS_PER_S);
}

/* A record comes from a program's memory. */
static const char *device_of(const struct failure *failure)
{
	if (failure->host >= fabric()->num_hosts || !failure->adapter ||
	    failure->adapter > host_at(failure->host)->num_adapters)
		return NULL;
	return host_adapter(host_at(failure->host), failure->adapter - 1)->name;
}

json_t *failure_json(const struct journal_entry *entry)
{
	static const char *const kinds[FAILURE_KINDS] = {
		[FAILURE_COMPLETION] = "completion",
		[FAILURE_DROP] = "drop",
		[FAILURE_REFUSED] = "refused",
		[FAILURE_CONNECTION] = "connection",
		[FAILURE_EVENT] = "event",
		[FAILURE_MISUSE] = "misuse",
		[FAILURE_STALL] = "stall",
		[FAILURE_FULL] = "full",
		[FAILURE_LEAK] = "leak",
		[FAILURE_ARRIVAL] = "arrival",
	};
	const struct failure *failure = &entry->failure;
	const char *host =
		failure->host < fabric()->num_hosts ? host_at(failure->host)->name : NULL;

	return json_pack("{s:s?, s:s?, s:o?, s:o?, s:o?, s:s, s:o, s:o, s:o, s:o, s:I, s:o, s:o}",
			 "host", host, "device", device_of(failure), "pid",
			 failure->pid ? json_integer(pid_local(failure->pid)) : NULL, "qpn",
			 failure->qpn ? json_integer(failure->qpn) : NULL, "wr_id",
			 failure->has_wr_id ? json_integer(failure->wr_id) : NULL, "kind",
			 kinds[failure->kind], "operation", json_text(failure->operation),
			 "outcome", json_text(failure->outcome), "rule",
			 json_text(failure->cause.rule), "detail", json_text(failure->cause.detail),
			 "count", (json_int_t)entry->count, "time", seconds_json(failure->time),
			 "last_time", seconds_json(entry->last_time));
}

static json_t *list_failures(struct command_call *call)
{
	json_t *failures = json_array();

	for (u32 i = 0; i < journal.length; i++)
		json_array_append_new(failures, failure_json(&journal.entries[i]));
	return json_pack("{s:i, s:I, s:o}", "version", FAILURES_VERSION, "omitted",
			 (json_int_t)journal.omitted, "failures", failures);
}
DAEMON_COMMAND("failures", list_failures);

static int replace_file(void)
{
	json_t *contents;
	int err = 0;

	if (journal_is_foreign(path))
		return -EEXIST;
	contents = list_failures(NULL);
	if (json_dump_file(contents, FAILURES_SCRATCH_FILE, JSON_COMPACT) ||
	    rename(FAILURES_SCRATCH_FILE, path))
		err = -errno;
	json_decref(contents);
	/* As JSON a full journal takes megabytes, in pieces that malloc() would keep. */
	malloc_trim(0);
	/* No file at all would mean that nothing has failed. An empty one needs no block. */
	if (is_no_space(err)) {
		unlink(FAILURES_SCRATCH_FILE);
		sys_close(sys_open(path, O_WRONLY | O_CREAT | O_EXCL));
	}
	return err;
}

/* A private fabric's file would be removed before anyone could read it. */
static void write_file(void)
{
	static int last_err;
	int err;

	if (fabric()->options.is_private)
		unsaved = false;
	if (!unsaved)
		return;
	reserve_release();
	err = replace_file();
	reserve_fill();
	if (err && err != last_err)
		log_error("cannot write %s: %s", path, strerror(-err));
	last_err = err;
	unsaved = err;
}

void failures_save(void)
{
	clients_read_reports();
	write_file();
}

/* The first failure is saved at once, and those that follow it in batches. */
static void on_save_due(uv_timer_t *timer)
{
	if (unsaved)
		uv_timer_start(timer, on_save_due, SAVE_INTERVAL_MS, 0);
	write_file();
}

static void take_failure(const void *report)
{
	struct failure failure = *(const struct failure *)report;

	if (failure.kind >= FAILURE_KINDS)
		return;
	failure.operation[sizeof(failure.operation) - 1] = '\0';
	failure.outcome[sizeof(failure.outcome) - 1] = '\0';
	failure.cause.rule[sizeof(failure.cause.rule) - 1] = '\0';
	failure.cause.detail[sizeof(failure.cause.detail) - 1] = '\0';

	followers_tell(&failure);
	if (failure.kind == FAILURE_LEAK)
		return;
	journal_add_evicting(&journal, &failure);
	unsaved = true;
	/* A fuzzer runs the daemon's parts without a folder, and so without a path. */
	if (*path && !uv_is_active((uv_handle_t *)&save_timer))
		uv_timer_start(&save_timer, on_save_due, 0, 0);
}
ON_REPORT(REPORT_FAILURE, take_failure);
_Static_assert(sizeof(struct failure) <= REPORT_MAX_BYTES, "a failure is one report");

static int forget_last_start(void)
{
	int err = fabric_path(path, daemon_state.name, FAILURES_SUFFIX) ?:
			  fabric_check_journal(daemon_state.name);

	if (err)
		return err;
	unlink(path);
	return uv_timer_init(uv_default_loop(), &save_timer);
}
AT_STARTUP(STARTUP_CORE, forget_last_start);
