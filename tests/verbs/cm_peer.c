/*
 * usage: verbs-cm_peer accept|reject|drop ADDRESS PORT
 *        verbs-cm_peer connect|hold ADDRESS PORT [GATE]
 *
 * One end of one connection, which prints each event with its status. `connect` disconnects at
 * once, and `hold` leaves that to the peer. Both wait for the file GATE before they connect.
 */
#include "cm.h"

#include <unistd.h>

#define ADDRESS_TIMEOUT_MS 300

static const char *role, *gate;

static bool is(const char *name)
{
	return !strcmp(role, name);
}

/* Returns whether more events will follow. */
static bool react(const struct rdma_cm_event *event)
{
	struct rdma_cm_id *id = event->id;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(rdma_resolve_route(id, 5000));
		return true;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		while (gate && access(gate, F_OK))
			usleep(10000);
		add_qp(id, NULL);
		return !rdma_connect(id, NULL);
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		if (is("reject"))
			must(rdma_reject(id, NULL, 0));
		if (!is("accept"))
			return false;
		add_qp(id, NULL);
		return !rdma_accept(id, NULL);
	case RDMA_CM_EVENT_ESTABLISHED:
		return !is("connect") || !rdma_disconnect(id);
	case RDMA_CM_EVENT_DISCONNECTED:
		return !rdma_disconnect(id);
	default:
		return false;
	}
}

int main(int argc, char **argv)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct sockaddr_storage address;
	struct rdma_cm_id *id;
	struct event event;

	must(argc < 4 || !channel);
	role = argv[1];
	gate = argv[4];
	address = address_of(argv[2], argv[3], AF_UNSPEC);
	id = new_id(channel, RDMA_PS_TCP);
	if (is("connect") || is("hold"))
		must(rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, ADDRESS_TIMEOUT_MS));
	else
		must(rdma_bind_addr(id, (struct sockaddr *)&address) || rdma_listen(id, 1));

	setlinebuf(stdout);
	do {
		event = next_event(channel);
		printf("%s %d\n", rdma_event_str(event.cm.event) + strlen("RDMA_CM_EVENT_"),
		       event.cm.status);
	} while (react(&event.cm));
	return 0;
}
