/*
 * What bare sockets do on a link, for bench/wire.sh.
 *
 * usage: bench-sockets udp|tcp PORT [SERVER]
 *
 * The client prints the median one-way time of 8 bytes over UDP, in microseconds, with both ends
 * spinning; or the MiB/s of TCP, in writes of 1 MiB.
 */
#include "base/clock.h"

#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROUND_TRIPS 50000
#define MEBIBYTES 2000

static int compare(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

static void ping_pong(int fd, struct sockaddr_in peer, bool is_client)
{
	static u64 times[ROUND_TRIPS];
	socklen_t size = sizeof(peer);
	u64 word = 0;

	for (int i = 0; i < ROUND_TRIPS; i++) {
		u64 start = clock_now();

		if (is_client)
			sendto(fd, &word, sizeof(word), 0, (struct sockaddr *)&peer, size);
		while (recvfrom(fd, &word, sizeof(word), MSG_DONTWAIT, (struct sockaddr *)&peer,
				&size) < 0)
			;
		if (!is_client)
			sendto(fd, &word, sizeof(word), 0, (struct sockaddr *)&peer, size);
		times[i] = clock_now() - start;
	}
	qsort(times, ROUND_TRIPS, sizeof(*times), compare);
	word = times[ROUND_TRIPS / 2];
	if (is_client)
		printf("%.3f\n", (double)word / 2 / NS_PER_US);
}

static void stream(int fd, bool is_client)
{
	static char buffer[1 << 20];
	u64 start = clock_now();

	memset(buffer, 1, sizeof(buffer));
	for (int i = 0; is_client && i < MEBIBYTES; i++)
		if (write(fd, buffer, sizeof(buffer)) != sizeof(buffer))
			err(1, "write");
	if (is_client)
		shutdown(fd, SHUT_WR);
	while (read(fd, buffer, sizeof(buffer)) > 0)
		;
	if (is_client)
		printf("%.1f\n", MEBIBYTES * (double)NS_PER_S / (double)(clock_now() - start));
}

/* Either way they meet by TCP first. */
int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	int tcp = socket(AF_INET, SOCK_STREAM, 0), udp = socket(AF_INET, SOCK_DGRAM, 0);
	struct sockaddr *any = (struct sockaddr *)&address;
	bool is_client = argc == 4;

	if (argc < 3 || (is_client && !inet_aton(argv[3], &address.sin_addr)))
		errx(2, "usage: bench-sockets udp|tcp PORT [SERVER]");
	address.sin_port = htons(atoi(argv[2]));
	if (is_client ? connect(tcp, any, sizeof(address)) :
			bind(udp, any, sizeof(address)) || bind(tcp, any, sizeof(address)) ||
				listen(tcp, 1) || (tcp = accept(tcp, NULL, NULL)) < 0)
		err(1, "cannot meet the peer");
	if (strcmp(argv[1], "udp") != 0)
		stream(tcp, is_client);
	else
		ping_pong(udp, address, is_client);
	return 0;
}
