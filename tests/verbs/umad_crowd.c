/* usage: umad_crowd COUNT. That many processes open the first port, then all query the SA. */
#include "wire/mad.h"

#include <infiniband/umad_sa.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define PATIENCE_MS 60000
#define ROOM 65536

static long count;

/* All use one transaction id, which only their agents tell apart. Returns the table's length. */
static int get_node_records(int fd, int agent, int sm_lid, u32 mark)
{
	static u64 buffer[ROOM / sizeof(u64)];
	union mad *mad = umad_get_mad(buffer);
	int length = ROOM - umad_size();

	mad->hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = UMAD_SA_METHOD_GET_TABLE,
		.tid = cpu_to_be64(1),
		.attr_id = cpu_to_be16(UMAD_SA_ATTR_NODE_REC),
		.attr_mod = cpu_to_be32(mark),
	};
	umad_set_addr(buffer, sm_lid, IB_QPN_GSI, 0, UMAD_QKEY);
	if (umad_send(fd, agent, buffer, IB_MAD_BYTES, PATIENCE_MS, 0) ||
	    umad_recv(fd, buffer, &length, PATIENCE_MS) != agent || umad_status(buffer) ||
	    mad->hdr.status || be32_to_cpu(mad->hdr.attr_mod) != mark)
		return -1;
	return length;
}

static bool be_client(int ready, int go)
{
	int fd = umad_open_port(NULL, 0);
	int agent = umad_register(fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 1, NULL);
	umad_port_t port;
	char byte;

	if (write(ready, "", 1) != 1 || read(go, &byte, 1) || agent < 0 ||
	    umad_get_port(NULL, 0, &port))
		return false;
	return get_node_records(fd, agent, port.sm_lid, getpid()) > IB_MAD_BYTES;
}

static void each_client_gets_its_own_table(void **state)
{
	int ready[2], go[2], status;
	char byte;

	assert_int_equal(pipe(ready), 0);
	assert_int_equal(pipe(go), 0);
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		assert_true(child >= 0);
		if (!child) {
			close(go[1]);
			_exit(!be_client(ready[1], go[0]));
		}
	}
	for (long i = 0; i < count; i++)
		assert_int_equal(read(ready[0], &byte, 1), 1);
	close(go[1]);
	for (long i = 0; i < count; i++) {
		assert_true(wait(&status) > 0);
		assert_int_equal(status, 0);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_client_gets_its_own_table) };

	count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
