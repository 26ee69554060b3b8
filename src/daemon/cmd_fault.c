/* `ibweave fault`, and `run --fault`. */
#include "daemon/command.h"
#include "daemon/faults.h"
#include "net/names.h"

#include <string.h>

/*
 * A run's fault that names no place stays off other people's hosts. On a private fabric there are
 * none, so it covers all that it can.
 */
static json_t *place(struct fault *fault, const char *run_host)
{
	if (fault->host != NO_HOST || fault->node != NO_NODE)
		return NULL;
	if (run_host && (fault_is_lasting(fault) || !fabric()->options.is_private)) {
		int host = host_find(run_host);

		fault->host = host;
		return host < 0 ? command_no_such_host(run_host) : NULL;
	}
	if (!fault_is_lasting(fault))
		return NULL;
	return command_error("%s needs %s", fault_kind_name(fault->kind),
			     fault_is_on_link(fault) ? "--link, --node or --host" : "--host");
}

static void join_words(const json_t *words, char *text, size_t size)
{
	const json_t *word;
	size_t i, used = 0;

	json_array_foreach(words, i, word) {
		const char *value = json_string_value(word) ?: "";
		const char *quote = strchr(value, ' ') ? "\"" : "";

		if (used < size)
			used += snprintf(text + used, size - used, "%s%s%s%s", i ? " " : "", quote,
					 value, quote);
	}
}

/*
 * {"faults": [[WORD...]...]} adds them all or none, and gives their descriptions. With "run_host",
 * they end with the caller.
 */
static json_t *add_faults(struct command_call *call)
{
	const char *run_host = json_string_value(json_object_get(call->request, "run_host"));
	const json_t *list = json_object_get(call->request, "faults"), *words;
	static struct fault wanted[FAULTS_MAX];
	json_t *reply;
	char text[512];
	size_t i;

	if (json_array_size(list) > faults_free_slots())
		return command_error("a fabric can have at most %d faults", FAULTS_MAX);
	json_array_foreach(list, i, words) {
		reply = fault_parse(words, &wanted[i]) ?: place(&wanted[i], run_host);
		if (reply)
			return reply;
	}

	reply = json_array();
	json_array_foreach(list, i, words) {
		join_words(words, text, sizeof(text));
		json_array_append_new(reply, fault_json(fault_add(&wanted[i], text,
								  run_host ? call->caller : NULL)));
	}
	return reply;
}
DAEMON_COMMAND("fault-add", add_faults);

static json_t *list_faults(struct command_call *call)
{
	json_t *reply = json_array();

	for_each_fault(fault)
		json_array_append_new(reply, fault_json(fault));
	return reply;
}
DAEMON_COMMAND("fault-list", list_faults);

/* {"id": N}, or all of them. */
static json_t *clear_faults(struct command_call *call)
{
	json_int_t id = json_integer_value(json_object_get(call->request, "id"));
	bool found = false;

	for_each_fault(fault) {
		if (id && fault->id != id)
			continue;
		fault_remove(fault);
		found = true;
	}
	return found || !id ? json_object() : command_error("there is no fault %lld", id);
}
DAEMON_COMMAND("fault-clear", clear_faults);
