/*
 * Any uverbs commands, by write() or ioctl() and in any order, leave the daemon sound, and closing
 * the context gives back all that they took.
 *
 * Each step starts as a plausible command on objects that exist, and the input then flips bits in
 * it.
 */
#include "verbs_commands.h"

#include <signal.h>
#include <sys/prctl.h>

DECLARE_TABLE(ioctl_methods);

#define ENTRY(table, index) \
	__start_table_##table[(index) % (__stop_table_##table - __start_table_##table)]

/* Responses go wherever a command says, so the program is a process that never runs again. */
static pid_t start_program(void)
{
	pid_t pid = fork();

	require(pid >= 0);
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		pause();
}

static u64 draft_number(const struct ioctl_method *method, u16 id, u8 choice)
{
	if (method->object == UVERBS_OBJECT_QP && id == UVERBS_ATTR_CREATE_QP_TYPE)
		return qp_type_for(choice);
	return choice >> id % 8 & 1;
}

/* Input of more than a word is read from @extra. */
static struct ib_uverbs_attr draft_attr(const struct ioctl_method *method,
					const struct attr_spec *spec, const void *extra, u8 choice)
{
	struct ib_uverbs_attr attr = { .attr_id = spec->id, .flags = UVERBS_ATTR_F_MANDATORY };

	if (spec->kind == ATTR_IN || spec->kind == ATTR_OUT)
		attr.len = spec->size ?: sizeof(union driver_request);
	if (spec->kind == ATTR_IN)
		attr.data = attr.len > sizeof(attr.data) ? ADDRESS(extra) :
							   draft_number(method, spec->id, choice);
	else if (spec->kind == ATTR_OUT)
		attr.data = ADDRESS(memory->response);
	else if (spec->kind == ATTR_HANDLE)
		attr.data = pick_handle(spec->size, choice);
	else if (spec->kind == ATTR_FD)
		attr.data = choice % FDS;
	return attr;
}

static bool is_wanted(const struct attr_spec *spec, u8 choice)
{
	return spec->required ||
	       (spec->kind == ATTR_HANDLE ? pick(spec->size, 0) != NULL : choice >> 5 & 1);
}

/* The driver's request comes first, then the header, so that flips can reach all of them. */
static void send_ioctl(const struct ioctl_method *method, const struct step *step, const u8 *bits)
{
	static const struct attr_spec driver_specs[] = { TAKES(IN, UVERBS_ATTR_UHW_IN, 0),
							 TAKES(OUT, UVERBS_ATTR_UHW_OUT, 0) };
	union driver_request *driver = memset(memory->command, 0, sizeof(memory->command));
	struct ib_uverbs_ioctl_hdr *header = (void *)(driver + 1);
	struct ib_uverbs_attr *attr = header->attrs;
	size_t length;

	for (const struct attr_spec *spec = method->attrs; spec->kind != ATTR_END; spec++)
		if (is_wanted(spec, step->choice))
			*attr++ = draft_attr(method, spec, driver, step->choice);
	if (method->object == UVERBS_OBJECT_CQ)
		draft_driver(driver, HCA_CQ, step->choice);
	else if (method->object == UVERBS_OBJECT_SRQ)
		draft_driver(driver, HCA_SRQ, step->choice);
	else if (method->object == UVERBS_OBJECT_QP)
		draft_driver(driver, HCA_QP, step->choice);
	for (size_t i = 0; driver->cq.buf_addr && i < ARRAY_SIZE(driver_specs); i++)
		*attr++ = draft_attr(method, &driver_specs[i], driver, 0);

	length = (u8 *)attr - (u8 *)header;
	*header = (struct ib_uverbs_ioctl_hdr){ .length = length,
						.object_id = method->object,
						.method_id = method->method,
						.num_attrs = attr - header->attrs,
						.driver_id = RDMA_DRIVER_MLX5 };
	flip(step->action & BIT(7) ? (void *)header : driver, 256, step, bits);
	begin_call(OP_IOCTL, header, length);
	end_call(file_operate(&call));
}

static void send_write(const struct write_command *command, const struct step *step, const u8 *bits)
{
	size_t length = compose_write(command, step->choice);

	flip(memory->command, length, step, bits);
	send_command(OP_WRITE, step->action & BIT(7) ? step->offset : length);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const u8 *end = data + size, *bits;
	struct step step;

	if (!memory) {
		map_memory();
		start_fabric(start_program());
	}
	open_device();
	/* One input in four has to open the context by itself, and two start with a QP. */
	if (size % 4) {
		do_command(IB_USER_VERBS_CMD_GET_CONTEXT, 0);
		do_command(IB_USER_VERBS_CMD_ALLOC_PD, 0);
		do_command(IB_USER_VERBS_CMD_CREATE_CQ, 0);
	}
	if (size % 4 > 1) {
		do_command(IB_USER_VERBS_CMD_ALLOC_MW, IBV_MW_TYPE_2);
		do_command(IB_USER_VERBS_CMD_CREATE_XSRQ, IB_UVERBS_SRQT_BASIC);
		do_command(IB_USER_VERBS_CMD_CREATE_QP, QP_RC | (size % 2 ? BIT(3) : 0));
		do_command(IB_USER_VERBS_CMD_MODIFY_QP, IBV_QPS_INIT);
	}
	while ((bits = next_step(&data, end, &step))) {
		if (step.action & BIT(6))
			send_ioctl(ENTRY(ioctl_methods, step.action % 64), &step, bits);
		else
			send_write(ENTRY(write_commands, step.action % 64), &step, bits);
	}
	close_device();
	return 0;
}
