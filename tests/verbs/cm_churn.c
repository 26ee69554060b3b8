/*
 * usage: verbs-cm_churn PORT COUNT AT_ONCE [SERVER]
 *
 * Makes COUNT connections, each with its QP, in batches that are all open at once and then all
 * closed. Fails if that leaves a descriptor or a mapping. The client prints connections a second.
 */
#include "cm.h"

#include <dirent.h>
#include <time.h>
#include <unistd.h>

static struct rdma_event_channel *channel;
static struct ibv_cq *cq;

static int count_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int count = 0;

	while (fgets(line, sizeof(line), maps))
		count++;
	fclose(maps);
	return count;
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* Returns how many connections the event ends. */
static int serve_event(void)
{
	struct event event = next_event(channel);
	struct rdma_cm_id *id = event.cm.id;

	assert_int_equal(event.cm.status, 0);
	if (event.cm.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		add_qp(id, cq);
		must(rdma_accept(id, NULL));
	} else if (event.cm.event == RDMA_CM_EVENT_DISCONNECTED) {
		drop_id(id);
		return 1;
	}
	return 0;
}

static void serve_batch(int size)
{
	while (size)
		size -= serve_event();
}

static void connect_batch(int size, void *server)
{
	struct rdma_cm_id *ids[size];

	for (int i = 0; i < size; i++) {
		ids[i] = new_id(channel, RDMA_PS_TCP);
		resolve(ids[i], server);
		add_qp(ids[i], cq);
		must(rdma_connect(ids[i], NULL));
		expect_event(channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	}
	for (int i = 0; i < size; i++) {
		must(rdma_disconnect(ids[i]));
		expect_event(channel, RDMA_CM_EVENT_DISCONNECTED, 0);
		drop_id(ids[i]);
	}
}

static void run_batch(int size, void *server)
{
	if (server)
		connect_batch(size, server);
	else
		serve_batch(size);
}

int main(int argc, char **argv)
{
	struct sockaddr_storage own, peer, *server = argc > 4 ? &peer : NULL;
	int count, at_once, descriptors, mappings;
	struct rdma_cm_id *anchor;
	char host[256] = "";
	double start;

	/* Outside a test, cmocka would exit without a word. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	channel = rdma_create_event_channel();
	must(argc < 4 || !channel || gethostname(host, sizeof(host) - 1));
	count = atoi(argv[2]);
	at_once = atoi(argv[3]);

	/* A bound id keeps librdmacm's protection domain alive from one connection to the next. */
	own = address_of(host, server ? "0" : argv[1], AF_INET);
	anchor = new_id(channel, RDMA_PS_TCP);
	must(rdma_bind_addr(anchor, (struct sockaddr *)&own));
	cq = ibv_create_cq(anchor->verbs, 16, NULL, NULL, 0);
	must(!cq);
	if (server)
		peer = address_of(argv[4], argv[1], AF_INET);
	else
		must(rdma_listen(anchor, 0));

	/* libmlx5 maps doorbell pages as it first needs them, and keeps them. */
	run_batch(at_once, server);
	descriptors = count_descriptors();
	mappings = count_mappings();
	start = seconds();
	for (int done = 0; done < count; done += at_once)
		run_batch(at_once, server);
	if (server)
		printf("%.0f\n", count / (seconds() - start));
	assert_int_equal(count_descriptors(), descriptors);
	assert_in_range(count_mappings(), 0, mappings);
	return 0;
}
