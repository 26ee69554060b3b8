/*
 * Capture files. libpcap brings D-Bus and systemd's libraries with it, which would slow the start
 * of every `ibweave run`, so this is a module that only `ibweave capture` loads.
 */
#pragma once

#include "wire/packet.h"

#include <stdio.h>

#define PCAP_WRITER_FILE "pcap-writer.so"
#define PCAP_WRITER_SYMBOL "pcap_writer"

struct pcap_dumper;

struct pcap_writer {
	/* Writes the file's header. Returns NULL if it cannot. */
	struct pcap_dumper *(*open)(FILE *file, bool is_ethernet);
	/* Errors show in ferror() of the file. */
	void (*write)(struct pcap_dumper *dumper, u64 time, const struct wire_packet *packet);
};

extern const struct pcap_writer pcap_writer;
