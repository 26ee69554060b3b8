/* Reads a fault as the user wrote it. Only the daemon knows the names that it may use. */
#include "base/clock.h"
#include "daemon/command.h"
#include "daemon/faults.h"
#include "daemon/values.h"
#include "mlx5/cqe.h"
#include "net/names.h"
#include "uapi/uverbs/fault.h"

#include <stdlib.h>
#include <string.h>

#define FLAP_DOWN_TIME (100 * NS_PER_MS)
#define FLAP_UP_TIME NS_PER_S
#define LAST_ERRNO EHWPOISON

#define ANY_KIND (BIT(FAULT_KINDS) - 1)
#define ON_PACKETS (BIT(FAULT_DROP) | BIT(FAULT_DELAY))
#define ON_CABLES (ON_PACKETS | BIT(FAULT_FLAP) | BIT(FAULT_DEGRADE))

static json_t *set_host(struct fault *fault, const char *text)
{
	int host = host_find(text);

	fault->host = host;
	return host < 0 ? command_no_such_host(text) : NULL;
}

static json_t *set_node(struct fault *fault, const char *text)
{
	struct endpoint found;
	char why[512];

	if (endpoint_parse(text, &found, why, sizeof(why)))
		return command_error("%s", why);
	if (found.port && !found.port->peer && BIT(fault->kind) & ON_CABLES)
		return command_error("%s has no cable", port_name(found.port).text);
	if (found.node->host == NO_HOST && !(BIT(fault->kind) & ON_CABLES))
		return command_error("%s needs an adapter, and %s is none",
				     fault_kind_name(fault->kind), node_name(found.node).text);
	fault->node = node_id(found.node);
	fault->port = found.port && BIT(fault->kind) & ON_CABLES ? port_id(found.port) : NO_PORT;
	return NULL;
}

static json_t *set_link(struct fault *fault, const char *text)
{
	fault->cables_only = true;
	return set_node(fault, text);
}

static json_t *set_after(struct fault *fault, const char *text)
{
	return value_number(text, 0, INT64_MAX, &fault->after);
}

static json_t *set_count(struct fault *fault, const char *text)
{
	return value_number(text, 1, INT64_MAX, &fault->count);
}

static json_t *set_seed(struct fault *fault, const char *text)
{
	return value_number(text, 0, UINT64_MAX, &fault->seed);
}

static json_t *set_rate(struct fault *fault, const char *text)
{
	char *end;

	fault->rate = strtod(text, &end);
	if (end != text && *end == '%') {
		fault->rate /= 100;
		end++;
	}
	if (end != text && !*end && fault->rate >= 0 && fault->rate <= 1)
		return NULL;
	return command_error("'%s' is not a rate: give a fraction such as 0.05, or 5%%", text);
}

static const char *traffic_name(int traffic)
{
	return (const char *[]){ NULL, "data", "mads", "both" }[traffic];
}

static json_t *set_traffic(struct fault *fault, const char *text)
{
	int traffic;
	json_t *error = value_choose("kind of traffic", text, traffic_name,
				     (TRAFFIC_DATA | TRAFFIC_MADS) + 1, &traffic);

	fault->traffic = traffic;
	return error;
}

static json_t *set_attribute(struct fault *fault, const char *text)
{
	u64 attribute;
	json_t *error = value_number(text, 1, UINT16_MAX, &attribute);

	fault->attribute = attribute;
	return error;
}

static json_t *set_time(struct fault *fault, const char *text)
{
	return value_time(text, &fault->time);
}

static json_t *set_up_time(struct fault *fault, const char *text)
{
	return value_time(text, &fault->up_time);
}

static const char *width_name(int lanes)
{
	return (const char *[]){ [1] = "1x", [2] = "2x", [4] = "4x", [8] = "8x" }[lanes];
}

static json_t *set_width(struct fault *fault, const char *text)
{
	const char with_x[] = { *text, 'x', '\0' };
	int lanes;
	json_t *error =
		value_choose("width", strlen(text) == 1 ? with_x : text, width_name, 9, &lanes);

	fault->width = lanes;
	return error;
}

static const char *speed_name(int speed)
{
	return link_speed_name(speed);
}

static json_t *set_speed(struct fault *fault, const char *text)
{
	int speed;
	json_t *error = value_choose("speed", text, speed_name, SPEED_COUNT, &speed);

	fault->speed = speed;
	return error;
}

static json_t *set_symbol_errors(struct fault *fault, const char *text)
{
	return value_number(text, 1, UINT32_MAX, &fault->symbol_errors);
}

/* Those that a ConnectX can give a send queue. */
static const char *status_name(int status)
{
#define STATUS(name) [IBV_WC_##name] = #name
	static const char *const names[] = {
		STATUS(LOC_LEN_ERR),	STATUS(LOC_QP_OP_ERR),	 STATUS(LOC_PROT_ERR),
		STATUS(WR_FLUSH_ERR),	STATUS(MW_BIND_ERR),	 STATUS(BAD_RESP_ERR),
		STATUS(LOC_ACCESS_ERR), STATUS(REM_INV_REQ_ERR), STATUS(REM_ACCESS_ERR),
		STATUS(REM_OP_ERR),	STATUS(RETRY_EXC_ERR),	 STATUS(RNR_RETRY_EXC_ERR),
		STATUS(REM_ABORT_ERR),
	};
#undef STATUS

	return names[status];
}

static json_t *set_status(struct fault *fault, const char *text)
{
	size_t prefix = strncasecmp(text, "IBV_WC_", strlen("IBV_WC_")) ? 0 : strlen("IBV_WC_");
	int status;
	json_t *error = value_choose("status", text + prefix, status_name, IBV_WC_REM_ABORT_ERR + 1,
				     &status);

	fault->status = status;
	return error;
}

/* ERESTART never reaches a program. */
static const char *errno_name(int error)
{
	return error && error != ERESTART ? strerrorname_np(error) : NULL;
}

static json_t *set_errno(struct fault *fault, const char *text)
{
	return value_choose("errno", value_is_named(text, "ENOTSUP") ? "EOPNOTSUPP" : text,
			    errno_name, LAST_ERRNO + 1, &fault->error);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static json_t *set_verb(struct fault *fault, const char *text)
{
	struct choices choices = {};

	uverbs_for_each_verb(choices_add, &choices);
	for (size_t i = 0; i < choices.count; i++) {
		if (uverbs_verbs_match(choices.names[i], text)) {
			snprintf(fault->verb, sizeof(fault->verb), "%s", choices.names[i]);
			return NULL;
		}
	}
	qsort(choices.names, choices.count, sizeof(*choices.names), compare_names);
	return choices_refuse("verb that calls the kernel", text, &choices);
}

static const struct fault_option {
	const char *name;
	json_t *(*set)(struct fault *fault, const char *text);
	unsigned int kinds, needed_by;
} options[] = {
	{ "--host", set_host, ANY_KIND, 0 },
	{ "--node", set_node, ANY_KIND & ~BIT(FAULT_HOST_CRASH), 0 },
	{ "--link", set_link, ON_CABLES, 0 },
	{ "--after", set_after, ANY_KIND, 0 },
	{ "--count", set_count, ANY_KIND, 0 },
	{ "--rate", set_rate, ANY_KIND, 0 },
	{ "--seed", set_seed, ANY_KIND, 0 },
	{ "--traffic", set_traffic, ON_CABLES, 0 },
	{ "--attribute", set_attribute, ON_PACKETS, 0 },
	{ "--time", set_time, BIT(FAULT_DELAY), BIT(FAULT_DELAY) },
	{ "--down", set_time, BIT(FAULT_FLAP), 0 },
	{ "--up", set_up_time, BIT(FAULT_FLAP), 0 },
	{ "--width", set_width, BIT(FAULT_DEGRADE), 0 },
	{ "--speed", set_speed, BIT(FAULT_DEGRADE), 0 },
	{ "--symbol-errors", set_symbol_errors, BIT(FAULT_DEGRADE), 0 },
	{ "--status", set_status, BIT(FAULT_COMPLETION), BIT(FAULT_COMPLETION) },
	{ "--verb", set_verb, BIT(FAULT_CALL), BIT(FAULT_CALL) },
	{ "--errno", set_errno, BIT(FAULT_CALL), BIT(FAULT_CALL) },
};

static const char *word_at(const json_t *words, size_t index)
{
	return json_string_value(json_array_get(words, index));
}

/* Reads --NAME VALUE or --NAME=VALUE, moves *@index past it, and sets its bit in *@given. */
static json_t *read_option(const json_t *words, size_t *index, struct fault *fault, u32 *given)
{
	const char *word = word_at(words, (*index)++) ?: "";
	size_t length = strcspn(word, "=");
	struct choices choices = {};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const char *name = options[i].name, *value;

		if (!(options[i].kinds & BIT(fault->kind)))
			continue;
		choices_add(name, &choices);
		if (strlen(name) != length || strncmp(name, word, length) != 0)
			continue;
		*given |= BIT(i);
		value = word[length] ? word + length + 1 : word_at(words, (*index)++);
		return value ? options[i].set(fault, value) :
			       command_error("%s needs a value", name);
	}
	return choices_refuse("option of this kind of fault", word, &choices);
}

static json_t *complete(struct fault *fault, u32 given)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (options[i].needed_by & BIT(fault->kind) && !(given & BIT(i)))
			return command_error("%s needs %s", fault_kind_name(fault->kind),
					     options[i].name);
	if (fault->kind == FAULT_DEGRADE && fault->width == UINT8_MAX &&
	    fault->speed == SPEED_COUNT && !fault->symbol_errors)
		return command_error("degrade needs --width, --speed or --symbol-errors");
	if (fault->attribute && !(fault->traffic &= TRAFFIC_MADS))
		return command_error("only MADs have an --attribute");

	if (fault->node != NO_NODE && !(BIT(fault->kind) & ON_CABLES)) {
		if (!fault_covers_node(fault, node_at(fault->node)))
			return command_error("%s is not on %s",
					     node_name(node_at(fault->node)).text,
					     host_at(fault->host)->name);
		fault->host = node_at(fault->node)->host;
	}
	/* It strikes once. For a flap, --count is how often the link then goes down. */
	if (fault_is_lasting(fault)) {
		fault->flaps = fault->count;
		fault->count = 1;
	}
	return NULL;
}

struct fault fault_template(enum fault_kind kind)
{
	return (struct fault){
		.kind = kind,
		.host = NO_HOST,
		.node = NO_NODE,
		.traffic = BIT(kind) & ON_CABLES ? TRAFFIC_DATA | TRAFFIC_MADS : 0,
		.count = FAULT_UNLIMITED,
		.seed = fabric()->options.seed,
		.rate = 1,
		.time = FLAP_DOWN_TIME,
		.up_time = FLAP_UP_TIME,
		.width = UINT8_MAX,
		.speed = SPEED_COUNT,
	};
}

static const char *kind_name(int kind)
{
	return fault_kind_name(kind);
}

json_t *fault_parse(const json_t *words, struct fault *fault)
{
	u32 given = 0;
	int kind;
	json_t *error = value_choose("kind of fault", word_at(words, 0) ?: "", kind_name,
				     FAULT_KINDS, &kind);

	*fault = fault_template(kind);
	for (size_t index = 1; !error && index < json_array_size(words);)
		error = read_option(words, &index, fault, &given);
	return error ?: complete(fault, given);
}
