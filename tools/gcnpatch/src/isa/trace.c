/* A forward data-flow analysis. Each leader, where paths meet, keeps the values that reach it. */
#include "isa/trace.h"

#include "isa/sgprs.h"
#include "isa/values.h"

/* How far we read into a function that gets the counter from its caller, and into how many. */
#define CALLEE_BYTES (64 << 10)
#define MAX_CALLEES 256

enum {
	MARK_LEADER = 1 << 0,
	MARK_ENTERED = 1 << 1, /* a leader that has values */
	MARK_QUEUED = 1 << 2,
	MARK_SEEN = 1 << 3,
	MARK_REACHED = 1 << 4,
	MARK_IN_CALLEE = 1 << 5,
	MARK_GUESSED = 1 << 6, /* a leader that no known path leads to */
};

struct tracer {
	struct trace *trace;
	const struct program *program;
	const struct foreign *foreign;
	struct values **entries; /* for each leader; NULL while they are empty */
	VECTOR(size_t) queue;
	struct values blind; /* what jumps to unknown places take along */
	uint64_t clobbered;  /* by the subroutines inside the code */
	uint8_t visit;	     /* the marks that a run leaves */
	bool stale;	     /* an assumption of earlier runs no longer holds */
	bool recording;
	size_t callees;
};

static const struct insn *inside(const struct tracer *t, uint64_t at)
{
	return offsets_have(&t->foreign->targets, at) ? NULL : program_find(t->program, at);
}

static const struct insn *branch_target(const struct tracer *t, const struct insn *insn)
{
	if (offsets_have(&t->foreign->branches, insn->at))
		return NULL;
	return program_find(t->program, insn_target(insn));
}

static size_t index_of(const struct tracer *t, const struct insn *insn)
{
	return insn - t->program->insns.at;
}

static void enqueue(struct tracer *t, size_t index)
{
	if (!(t->trace->marks[index] & MARK_QUEUED))
		vector_push(&t->queue, index);
	t->trace->marks[index] |= MARK_QUEUED;
}

/* Dead code and data also "branch" and "fall" into live code, which must not blur its values. */
static bool may_enter_reached(const struct tracer *t)
{
	return t->visit & MARK_REACHED || t->blind.known;
}

static void enter(struct tracer *t, size_t index, const struct values *values)
{
	uint8_t *marks = &t->trace->marks[index];
	struct values **entry = &t->entries[index];
	bool changed = !(*marks & MARK_ENTERED);

	if (t->recording || (*marks & MARK_REACHED && !may_enter_reached(t)))
		return;
	t->stale |= (*marks & (MARK_LEADER | MARK_SEEN)) == MARK_SEEN;
	if (values->known && !*entry)
		*entry = xcalloc(1, sizeof(**entry));
	if (*entry && changed)
		**entry = *values;
	else if (*entry)
		changed = values_merge(*entry, values);
	*marks |= MARK_LEADER | MARK_ENTERED;
	if (changed)
		enqueue(t, index);
}

static void find_clobbered(struct tracer *t, const struct insn *callee)
{
	const struct insn *end = t->program->insns.at + t->program->insns.count;
	AUTO_FREE VECTOR(const struct insn *) pending = { 0 };
	uint64_t before = t->clobbered;

	vector_push(&pending, callee);
	while (pending.count) {
		for (const struct insn *insn = pending.at[--pending.count]; insn && insn < end;
		     insn++) {
			if (t->trace->marks[index_of(t, insn)] & MARK_IN_CALLEE)
				break;
			t->trace->marks[index_of(t, insn)] |= MARK_IN_CALLEE;
			t->clobbered |= sgprs_of(t->program, insn).writes;
			if (insn_has_target(insn))
				vector_push(&pending, branch_target(t, insn));
			if (insn->flow != FLOW_NEXT && insn->flow != FLOW_BRANCH)
				break;
		}
	}
	t->stale |= t->clobbered != before;
}

static void jump_blindly(struct tracer *t, const struct values *values)
{
	struct values counters = *values;

	values_forget(&counters, UINT64_MAX);
	if (t->trace->jumps_blindly) {
		t->stale |= values_merge(&t->blind, &counters);
	} else {
		t->blind = counters;
		t->stale |= counters.known != 0;
	}
	t->trace->jumps_blindly = true;
}

static bool is_call(const struct program *program, const struct insn *insn)
{
	enum pc_use use = insn_pc_use(program->chip, insn);

	return use == PC_CALL || use == PC_SWAP;
}

static bool is_return(const struct insn *setpc, struct value to)
{
	return to.kind == VALUE_RETURN ||
	       (to.kind == VALUE_NONE && get_bits(setpc->word, 0, 8) == SGPR_RETURN);
}

static void transfer(struct tracer *t, const struct insn *insn, struct value to,
		     struct values *values)
{
	enum pc_use use = insn_pc_use(t->program->chip, insn);
	const struct insn *target = NULL;

	if (insn_has_target(insn))
		target = branch_target(t, insn);
	else if (use == PC_UNUSED || use == PC_GET)
		return;
	else if (to.kind == VALUE_ADDRESS || to.kind == VALUE_PC)
		target = inside(t, to.number);
	else if (use != PC_SET || !is_return(insn, to))
		jump_blindly(t, values);
	if (target)
		enter(t, index_of(t, target), values);
	if (!is_call(t->program, insn) || target == insn + 1)
		return;
	if (target) {
		find_clobbered(t, target);
		values_blur(values, t->clobbered);
	}
	values_forget(values, sgprs_of(t->program, insn).writes);
}

static struct trace trace_from(const struct program *program, const struct foreign *foreign,
			       const struct values *start);

static bool callee_uses_counter(struct tracer *t, uint64_t target, const struct values *counters)
{
	struct span code = span_from(t->foreign->around, t->foreign->at + target);
	AUTO_FREE struct program program =
		program_decode(t->program->chip, span_at(code.data, MIN(code.size, CALLEE_BYTES)));
	AUTO_TRACE trace = trace_from(&program, NULL, counters);

	for (size_t i = 0; i < trace.escapes.count; i++) {
		if (trace_reaches(&trace, program_find(&program, trace.escapes.at[i].at)))
			return true;
	}
	return false;
}

/* Whether control leaves for code outside that computes with the counter as we have left it. */
static bool hands_over(struct tracer *t, const struct insn *insn, struct value to,
		       const struct values *values)
{
	bool branches = insn_has_target(insn);
	uint64_t target = branches ? insn_target(insn) : (uint64_t)to.number;
	struct values counters;

	if (branches ? !!branch_target(t, insn) : to.kind != VALUE_ADDRESS || inside(t, target))
		return false;
	if (t->foreign->at + target >= t->foreign->around.size)
		return false;
	counters = *values;
	values_forget(&counters, UINT64_MAX);
	values_blur(&counters, UINT64_MAX);
	return counters.known &&
	       (++t->callees > MAX_CALLEES || callee_uses_counter(t, target, &counters));
}

static void record(struct tracer *t, const struct insn *insn, const struct effect *effect,
		   const struct values *values)
{
	struct trace *trace = t->trace;
	bool escapes =
		effect->escapes || (values->known && hands_over(t, insn, effect->jump, values));

	if (effect->refers)
		vector_push(&trace->references, effect->reference);
	if (escapes || effect->jump.kind == VALUE_INDEXED)
		vector_push(&trace->escapes, (struct escape){ insn->at, !escapes });
}

/* From a leader to the next, or to where control leaves. */
static void run(struct tracer *t, size_t index)
{
	const struct program *program = t->program;
	struct values values;
	struct effect effect;

	values.known = 0;
	if (t->entries[index])
		values = *t->entries[index];
	for (;;) {
		const struct insn *insn = &program->insns.at[index];

		t->trace->marks[index++] |= t->visit;
		values_step(&values, program, insn, &effect);
		if (t->recording)
			record(t, insn, &effect, &values);
		else if (insn->encoding <= ENC_SOPP)
			transfer(t, insn, effect.jump, &values);
		if (insn->flow != FLOW_NEXT && insn->flow != FLOW_BRANCH)
			return;
		if (index == program->insns.count) {
			t->trace->runs_off |= t->visit & MARK_REACHED;
			return;
		}
		/* A call's successor is a leader too, and keeps what the call leaves. */
		if (t->trace->marks[index] & MARK_LEADER || is_call(program, insn)) {
			enter(t, index, &values);
			return;
		}
	}
}

static void drain(struct tracer *t)
{
	while (t->queue.count) {
		size_t index = t->queue.at[--t->queue.count];

		t->trace->marks[index] &= ~MARK_QUEUED;
		run(t, index);
	}
}

static void settle(struct tracer *t)
{
	for (drain(t); t->stale; drain(t)) {
		t->stale = false;
		for (size_t i = t->program->insns.count; i--;) {
			if (t->trace->marks[i] & MARK_GUESSED)
				enter(t, i, &t->blind);
			if (t->trace->marks[i] & MARK_ENTERED)
				enqueue(t, i);
		}
	}
}

/* The rest is dead, or data, or entered from elsewhere. */
static void visit_the_rest(struct tracer *t)
{
	t->visit = MARK_SEEN;
	for (size_t i = 0; i < t->program->insns.count; i++) {
		if (t->trace->marks[i] & MARK_SEEN)
			continue;
		t->trace->marks[i] |= MARK_GUESSED;
		enter(t, i, &t->blind);
		drain(t);
	}
	settle(t);
}

static void find_leaders(struct tracer *t)
{
	for (size_t i = 0; i < t->program->insns.count; i++) {
		const struct insn *insn = &t->program->insns.at[i];
		const struct insn *target = insn_has_target(insn) ? branch_target(t, insn) : NULL;

		if (target)
			t->trace->marks[index_of(t, target)] |= MARK_LEADER;
	}
}

static void find_data(struct tracer *t)
{
	struct trace *trace = t->trace;
	size_t kept = 0;

	for (size_t i = 0; i < trace->references.count; i++) {
		const struct reference *reference = &trace->references.at[i];
		const struct insn *target = program_find(t->program, reference->target);

		if (reference->target < t->program->code.size &&
		    !offsets_have(&t->foreign->targets, reference->target))
			trace->has_data |= !target || !trace_reaches(trace, target);
	}
	for (size_t i = 0; i < trace->escapes.count; i++) {
		if (trace_is_code(trace, program_find(t->program, trace->escapes.at[i].at)))
			trace->escapes.at[kept++] = trace->escapes.at[i];
	}
	trace->escapes.count = kept;
}

static struct trace trace_from(const struct program *program, const struct foreign *foreign,
			       const struct values *start)
{
	static const struct foreign none;
	size_t count = program->insns.count;
	struct trace trace = { .program = program, .marks = xcalloc(count, 1) };
	struct tracer t = { .trace = &trace, .program = program, .foreign = foreign ?: &none };
	bool jumps_blindly;

	if (!count)
		return trace;
	t.entries = xcalloc(count, sizeof(*t.entries));
	find_leaders(&t);
	t.visit = MARK_SEEN | MARK_REACHED;
	enter(&t, 0, start ?: &t.blind);
	settle(&t);
	jumps_blindly = trace.jumps_blindly;
	visit_the_rest(&t);
	trace.jumps_blindly = jumps_blindly;

	t.recording = true;
	for (size_t i = 0; i < count; i++) {
		if (trace.marks[i] & MARK_ENTERED)
			run(&t, i);
		free(t.entries[i]);
	}
	find_data(&t);
	free(t.entries);
	free(t.queue.at);
	return trace;
}

struct trace trace_program(const struct program *program, const struct foreign *foreign)
{
	return trace_from(program, foreign, NULL);
}

void trace_free(struct trace *trace)
{
	free(trace->references.at);
	free(trace->escapes.at);
	free(trace->marks);
}

static int compare_places(const void *at, const void *reference)
{
	return compare_u64(*(const uint64_t *)at, ((const struct reference *)reference)->at);
}

const struct reference *trace_reference_at(const struct trace *trace, uint64_t at)
{
	return vector_search(&trace->references, &at, compare_places);
}

bool trace_reaches(const struct trace *trace, const struct insn *insn)
{
	return trace->marks[insn - trace->program->insns.at] & MARK_REACHED;
}

bool trace_is_code(const struct trace *trace, const struct insn *insn)
{
	return !trace->has_data || trace->jumps_blindly || trace_reaches(trace, insn);
}
