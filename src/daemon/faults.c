#include "daemon/faults.h"

#include "daemon/command.h"
#include "daemon/watch.h"
#include "ipc/report.h"
#include "net/change.h"
#include "uapi/client.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#define LINGER_CHECK_MS 1

/* The daemon's own half of each slot. */
static struct injected {
	char *text;
	struct watch *owner;
	struct effects *effects;
	bool removed; /* but its effects linger */
} injected[FAULTS_MAX];

static struct injected *injected_of(const struct fault *fault)
{
	return &injected[fault - faults()->slots];
}

static bool is_on_data(const struct fault *fault)
{
	if (fault->kind == FAULT_DROP || fault->kind == FAULT_DELAY || fault_is_on_link(fault))
		return fault->traffic & TRAFFIC_DATA;
	return fault->kind != FAULT_CALL;
}

static void publish_summary(void)
{
	u32 watched = fabric()->watched & ~WATCHED_FAULTS, used = 0, on_data = 0;

	for (u32 slot = 0; slot < FAULTS_MAX; slot++) {
		if (!faults()->slots[slot].id)
			continue;
		used = slot + 1;
		on_data += is_on_data(&faults()->slots[slot]);
	}
	store_relaxed(&faults()->slots_used, used);
	store_relaxed(&faults()->on_data, on_data);
	if (on_data || fabric()->options.strict)
		watched |= WATCHED_FAULTS;
	store_relaxed(&fabric()->watched, watched);
	fabric_changed();
}

static int watch_if_strict(void)
{
	publish_summary();
	return 0;
}
AT_STARTUP(STARTUP_CORE, watch_if_strict);

u32 faults_free_slots(void)
{
	u32 count = FAULTS_MAX;

	for_each_fault(fault)
		count--;
	return count;
}

static void on_strike(const void *report)
{
	for_each_fault(fault)
		if (fault->id == *(const u32 *)report && fault_is_lasting(fault) && fault->struck &&
		    !injected_of(fault)->effects)
			injected_of(fault)->effects = effects_begin(fault);
}
ON_REPORT(REPORT_FAULT, on_strike);

static void on_owner_gone(void *fault)
{
	clients_read_reports();
	fault_remove(fault);
}

struct fault *fault_add(const struct fault *wanted, const char *text, const struct caller *owner)
{
	struct fault *fault = faults()->slots;
	static u32 last_id;

	while (fault->id)
		fault++;
	*fault = *wanted;
	*injected_of(fault) = (struct injected){
		.text = strdup(text),
		.owner = owner ? watch_process(owner, on_owner_gone, fault) : NULL,
	};
	/* Release: pairs with for_each_fault(). */
	store_release(&fault->id, ++last_id);
	publish_summary();
	if (!fault->after)
		effects_strike_now(fault);
	return fault;
}

static void remove_lingering(uv_timer_t *timer)
{
	for_each_fault(fault)
		if (injected_of(fault)->removed)
			fault_remove(fault);
}

void fault_remove(struct fault *fault)
{
	struct injected *own = injected_of(fault);
	static uv_timer_t retry;

	watch_stop(own->owner);
	own->owner = NULL;
	own->removed = true;
	if (own->effects && effects_linger(own->effects)) {
		if (!retry.loop)
			uv_timer_init(uv_default_loop(), &retry);
		uv_timer_start(&retry, remove_lingering, LINGER_CHECK_MS, 0);
		return;
	}

	store_relaxed(&fault->id, 0);
	publish_summary();
	if (own->effects)
		effects_end(own->effects);
	free(own->text);
	*own = (struct injected){};
}

json_t *fault_json(const struct fault *fault)
{
	if (injected_of(fault)->removed)
		return NULL;
	return json_pack("{s:I, s:s, s:o, s:s?, s:I, s:I}", "id", (json_int_t)fault->id, "kind",
			 fault_kind_name(fault->kind), "fault",
			 json_text(injected_of(fault)->text ?: ""), "host",
			 fault->host == NO_HOST ? NULL : host_at(fault->host)->name, "seen",
			 (json_int_t)load_relaxed(&fault->seen), "struck",
			 (json_int_t)load_relaxed(&fault->struck));
}
