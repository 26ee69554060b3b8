#include "ipc/mailbox.h"

#include "base/spin.h"

void mailbox_post(struct mailbox *mailbox, const struct rpc_request *request)
{
	mailbox->request = *request;
	/* Release: pairs with mailbox_take(). */
	store_release(&mailbox->state, MAILBOX_POSTED);
}

static bool is_settled(u32 state)
{
	return state >= MAILBOX_ANSWERED;
}

bool mailbox_await(struct mailbox *mailbox, struct reply *reply)
{
	static struct spinner spinner;
	u64 deadline = spin_begin(&spinner);
	u32 state;

	while (!is_settled(load_relaxed(&mailbox->state)) && clock_now() < deadline)
		cpu_relax();
	/*
	 * Acquire: pairs with mailbox_answer(), which from now on leaves the reply to the socket.
	 */
	state = __atomic_fetch_or(&mailbox->state, MAILBOX_BY_SOCKET, __ATOMIC_ACQUIRE);
	if (deadline)
		spin_end(&spinner, is_settled(state));
	if (state != MAILBOX_ANSWERED)
		return false;
	*reply = mailbox->reply;
	return true;
}

bool mailbox_take(struct mailbox *mailbox, struct rpc_request *request)
{
	if ((load_acquire(&mailbox->state) & ~MAILBOX_BY_SOCKET) != MAILBOX_POSTED)
		return false;
	add_relaxed(&mailbox->state, MAILBOX_TAKEN - MAILBOX_POSTED);
	*request = mailbox->request;
	return true;
}

bool mailbox_answer(struct mailbox *mailbox, const struct reply *reply)
{
	if (!reply) {
		store_relaxed(&mailbox->state, MAILBOX_TAKEN | MAILBOX_BY_SOCKET);
		return false;
	}
	mailbox->reply = *reply;
	return compare_exchange(&mailbox->state, MAILBOX_TAKEN, MAILBOX_ANSWERED);
}
