/* RDMA netlink, as a program with no library speaks it. The host has two adapters. */
#include "lib/side.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <rdma/rdma_netlink.h>
#include <sys/socket.h>
#include <unistd.h>

/* Their dump is more than a socket holds. */
#define MANY_PDS 20000

struct message {
	struct nlmsghdr header;
	union {
		uint32_t words[1020];
		struct nlmsgerr error;
	};
};

static const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };

static int open_socket(void)
{
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);

	assert_true(fd >= 0);
	assert_int_equal(bind(fd, (const struct sockaddr *)&kernel, sizeof(kernel)), 0);
	return fd;
}

static uint32_t port_of(int fd)
{
	struct sockaddr_nl own = { 0 };
	socklen_t length = sizeof(own);

	assert_int_equal(getsockname(fd, (struct sockaddr *)&own, &length), 0);
	assert_int_equal(length, sizeof(own));
	assert_int_equal(own.nl_family, AF_NETLINK);
	return own.nl_pid;
}

static struct message request(int op, int flags)
{
	static uint32_t sequence;

	return (struct message){ .header = { NLMSG_HDRLEN, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, op),
					     NLM_F_REQUEST | flags, ++sequence, 0 } };
}

static void add(struct message *message, int type, const void *value, size_t size)
{
	struct nlattr *attr = (void *)((char *)message + message->header.nlmsg_len);

	*attr = (struct nlattr){ sizeof(*attr) + size, type };
	memcpy(attr + 1, value, size);
	message->header.nlmsg_len += NLA_ALIGN(attr->nla_len);
}

static void add_u32(struct message *message, int type, uint32_t value)
{
	add(message, type, &value, sizeof(value));
}

static void transmit(int fd, const struct message *message)
{
	assert_int_equal(sendto(fd, message, message->header.nlmsg_len, 0,
				(const struct sockaddr *)&kernel, sizeof(kernel)),
			 message->header.nlmsg_len);
}

static struct message receive(int fd)
{
	struct sockaddr_nl from;
	socklen_t length = sizeof(from);
	struct message reply;
	ssize_t size = recvfrom(fd, &reply, sizeof(reply), 0, (struct sockaddr *)&from, &length);

	assert_int_equal(size, reply.header.nlmsg_len);
	assert_memory_equal(&from, &kernel, sizeof(kernel));
	assert_int_equal(reply.header.nlmsg_pid, port_of(fd));
	return reply;
}

/* The error in an acknowledgement, or at the end of a dump. */
static int error_of(int fd, const struct message *message, int type)
{
	struct message reply;

	transmit(fd, message);
	reply = receive(fd);
	assert_int_equal(reply.header.nlmsg_type, type);
	assert_int_equal(reply.header.nlmsg_seq, message->header.nlmsg_seq);
	return -reply.error.error;
}

/* The first attribute of a type among those from @first up to @end; or NULL. */
static const struct nlattr *find(const void *first, const void *end, int type)
{
	for (const struct nlattr *at = first; (const void *)at < end;
	     at = (const void *)((const char *)at + NLA_ALIGN(at->nla_len)))
		if ((at->nla_type & NLA_TYPE_MASK) == type)
			return at;
	return NULL;
}

static const void *end_of(const struct nlattr *attr)
{
	return (const char *)attr + NLA_ALIGN(attr->nla_len);
}

static const struct nlattr *find_in(const struct message *message, int type)
{
	const struct nlattr *attr =
		find(message->words, (const char *)message + message->header.nlmsg_len, type);

	assert_non_null(attr);
	return attr;
}

static void libibverbs_finds_devices_by_it(void **state)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (int i = 0; i < 2; i++)
		assert_int_equal(ibv_get_device_index(devices[i]), i);
	assert_string_equal(ibv_get_device_name(devices[1]), "mlx5_1");
	assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
	ibv_free_device_list(devices);
}

static void each_socket_has_a_port_of_its_own(void **state)
{
	int first = open_socket(), second = open_socket();
	int third = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_RDMA);
	struct sockaddr_nl taken = { .nl_family = AF_NETLINK, .nl_pid = port_of(second) };

	assert_int_not_equal(port_of(first), port_of(second));
	assert_int_equal(port_of(third), 0);
	assert_int_equal(bind(third, (struct sockaddr *)&taken, sizeof(taken)), -1);
	assert_int_equal(errno, EADDRINUSE);
	assert_int_equal(fcntl(first, F_GETFD), 0);
	assert_int_equal(fcntl(third, F_GETFD), FD_CLOEXEC);
	assert_int_equal(recv(third, &taken, 1, 0), -1);
	assert_int_equal(errno, EAGAIN);
	assert_int_equal(socket(AF_NETLINK, SOCK_STREAM, NETLINK_RDMA), -1);
	assert_int_equal(errno, ESOCKTNOSUPPORT);
	close(first);
	close(second);
	close(third);
}

static void a_copy_of_the_descriptor_names_device_files(void **state)
{
	struct message message = request(RDMA_NLDEV_CMD_GET_CHARDEV, NLM_F_ACK), reply;
	int original = open_socket(), fd = dup(original);

	close(original);
	add_u32(&message, RDMA_NLDEV_ATTR_DEV_INDEX, 1);
	add_u32(&message, RDMA_NLDEV_ATTR_PORT_INDEX, 1);
	add(&message, RDMA_NLDEV_ATTR_CHARDEV_TYPE, "umad", sizeof("umad"));
	transmit(fd, &message);
	reply = receive(fd);
	assert_string_equal((const char *)(find_in(&reply, RDMA_NLDEV_ATTR_CHARDEV_NAME) + 1),
			    "umad1");
	reply = receive(fd);
	assert_int_equal(reply.header.nlmsg_type, NLMSG_ERROR);
	assert_int_equal(reply.error.error, 0);
	close(fd);
}

static void bad_requests_get_linuxs_errors(void **state)
{
	struct message message = request(RDMA_NLDEV_CMD_GET, 0);
	int fd = open_socket();

	assert_int_equal(error_of(fd, &message, NLMSG_ERROR), EINVAL);
	add(&message, RDMA_NLDEV_ATTR_DEV_INDEX, "\0", 2);
	assert_int_equal(error_of(fd, &message, NLMSG_ERROR), EINVAL);
	message = request(1000, 0);
	assert_int_equal(error_of(fd, &message, NLMSG_ERROR), EINVAL);
	message = request(RDMA_NLDEV_CMD_SYS_GET, NLM_F_DUMP);
	assert_int_equal(error_of(fd, &message, NLMSG_ERROR), EINVAL);

	message = request(RDMA_NLDEV_CMD_PORT_GET, NLM_F_DUMP | NLM_F_ACK);
	add_u32(&message, RDMA_NLDEV_ATTR_DEV_INDEX, 2);
	assert_int_equal(error_of(fd, &message, NLMSG_DONE), EINVAL);

	message = request(RDMA_NLDEV_CMD_RES_PD_GET, 0);
	add_u32(&message, RDMA_NLDEV_ATTR_DEV_INDEX, 0);
	add_u32(&message, RDMA_NLDEV_ATTR_RES_PDN, UINT32_MAX);
	assert_int_equal(error_of(fd, &message, NLMSG_ERROR), ENOENT);

	message = request(RDMA_NLDEV_CMD_GET_CHARDEV, 0);
	add(&message, RDMA_NLDEV_ATTR_CHARDEV_TYPE, "uverbs", sizeof("uverbs"));
	assert_int_equal(error_of(fd, &message, NLMSG_ERROR), EOPNOTSUPP);
	add(&message, RDMA_NLDEV_ATTR_CHARDEV_TYPE, "rdma_cm", strlen("rdma_cm"));
	assert_int_equal(error_of(fd, &message, NLMSG_ERROR), EINVAL);
	close(fd);
}

static void a_long_dump_waits_for_its_reader_and_holds_nobody_up(void **state)
{
	struct message message = request(RDMA_NLDEV_CMD_RES_PD_GET, NLM_F_DUMP), reply;
	struct ibv_context *context = open_adapter(1);
	int fd = open_socket(), abandoned = open_socket(), count = 0;
	static struct ibv_pd *pds[MANY_PDS];

	for (int i = 0; i < MANY_PDS; i++)
		assert_non_null(pds[i] = ibv_alloc_pd(context));
	add_u32(&message, RDMA_NLDEV_ATTR_DEV_INDEX, 1);
	transmit(fd, &message);
	transmit(abandoned, &message);
	receive(abandoned);
	close(abandoned);
	assert_true(recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC) > 0);
	for (int i = 0; i < MANY_PDS; i++)
		assert_int_equal(ibv_dealloc_pd(pds[i]), 0);

	while ((reply = receive(fd)).header.nlmsg_type != NLMSG_DONE) {
		const struct nlattr *table = find_in(&reply, RDMA_NLDEV_ATTR_RES_PD);

		assert_true(reply.header.nlmsg_flags & NLM_F_MULTI);
		for (const struct nlattr *entry = table + 1;
		     (entry = find(entry, end_of(table), RDMA_NLDEV_ATTR_RES_PD_ENTRY));
		     entry = end_of(entry))
			count++;
	}
	assert_int_equal(count, MANY_PDS);
	close(fd);
	ibv_close_device(context);
}

/* Whatever came before, the next request is answered. */
static void damaged_requests_leave_the_socket_working(void **state)
{
	unsigned int seed = 17;
	int fd = open_socket();

	assert_int_equal(send(fd, "", 0, 0), 0);
	for (int round = 0; round < 500; round++) {
		struct message message = request(rand_r(&seed) % 30, round % 2 ? NLM_F_DUMP : 0);
		struct message probe = request(RDMA_NLDEV_CMD_SYS_GET, 0), reply;
		size_t size;

		for (int i = 0; i < 3; i++)
			add_u32(&message, i ? rand_r(&seed) % 100 : RDMA_NLDEV_ATTR_DEV_INDEX,
				rand_r(&seed) % 2);
		size = message.header.nlmsg_len;
		((char *)&message)[rand_r(&seed) % size] ^= 1 << rand_r(&seed) % 7;
		message.header.nlmsg_seq = 0;
		assert_int_equal(send(fd, &message, size, 0), size);
		transmit(fd, &probe);
		do
			reply = receive(fd);
		while (!reply.header.nlmsg_seq);
		assert_int_equal(reply.header.nlmsg_type, probe.header.nlmsg_type);
	}
	close(fd);
}

static int option_of(int fd, int name)
{
	int value = -1;

	assert_int_equal(getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) }),
			 0);
	return value;
}

static void the_socket_says_that_it_is_netlink(void **state)
{
	int fd = open_socket(), other = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	struct sockaddr_storage peer;
	socklen_t length = sizeof(peer);

	assert_int_equal(getpeername(fd, (struct sockaddr *)&peer, &length), 0);
	assert_int_equal(length, sizeof(kernel));
	assert_memory_equal(&peer, &kernel, sizeof(kernel));
	assert_int_equal(option_of(fd, SO_DOMAIN), AF_NETLINK);
	assert_int_equal(option_of(fd, SO_TYPE), SOCK_RAW);
	assert_int_equal(option_of(fd, SO_PROTOCOL), NETLINK_RDMA);
	assert_int_equal(option_of(other, SO_DOMAIN), AF_UNIX);
	close(other);
	close(fd);
}

static void null_pointers_get_errors(void **state)
{
	struct message links = { .header = { NLMSG_LENGTH(sizeof(struct ifinfomsg)), RTM_GETLINK,
					     NLM_F_REQUEST | NLM_F_DUMP, 1, 0 } };
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
	struct sockaddr from;
	char byte;

	assert_int_equal(recvfrom(fd, &byte, 1, MSG_DONTWAIT, &from, NULL), -1);
	assert_int_equal(errno, EAGAIN);
	transmit(fd, &links);
	assert_int_equal(recvfrom(fd, &byte, 1, MSG_PEEK, &from, NULL), -1);
	assert_int_equal(errno, EFAULT);
	/* The dump's end is the library's to deliver. */
	do {
		assert_int_equal(recvmsg(fd, NULL, MSG_DONTWAIT), -1);
		assert_int_equal(errno, EFAULT);
	} while (recv(fd, &byte, 1, MSG_DONTWAIT) > 0);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libibverbs_finds_devices_by_it),
		cmocka_unit_test(each_socket_has_a_port_of_its_own),
		cmocka_unit_test(the_socket_says_that_it_is_netlink),
		cmocka_unit_test(null_pointers_get_errors),
		cmocka_unit_test(a_copy_of_the_descriptor_names_device_files),
		cmocka_unit_test(bad_requests_get_linuxs_errors),
		cmocka_unit_test(a_long_dump_waits_for_its_reader_and_holds_nobody_up),
		cmocka_unit_test(damaged_requests_leave_the_socket_working),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
