#include "cli/recorder.h"

#include "base/log.h"
#include "base/sys.h"
#include "cli/call.h"
#include "cli/json.h"
#include "cli/library.h"
#include "cli/pcap/writer.h"
#include "debug/capture/capture.h"
#include "net/fabric.h"
#include "wire/crc.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/timerfd.h>

/* Looking this often spares the writers a system call to wake us. */
#define TICK_NS (2 * NS_PER_MS)
#define BUFFER_BYTES (256 << 10)

static struct {
	struct recorder_options options;
	const struct pcap_writer *writer;
	struct pcap_dumper *dumper;
	FILE *file;
	struct capture_ring *ring; /* NULL once the capture is over */
	int lease;
	int write_error;
	u64 written, dropped;
	u64 last_time;
} recorder;

static int load_writer(void)
{
	char path[PATH_MAX + sizeof(PCAP_WRITER_FILE)];
	void *module;

	if (find_library(path))
		return -ENOENT;
	stpcpy(strrchr(path, '/') + 1, PCAP_WRITER_FILE);
	module = dlopen(path, RTLD_LAZY);
	recorder.writer = module ? dlsym(module, PCAP_WRITER_SYMBOL) : NULL;
	if (!recorder.writer)
		log_error("capture needs libpcap: %s", dlerror());
	return recorder.writer ? 0 : -ENOENT;
}

static FILE *take_standard_output(void)
{
	int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	return fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ? NULL : fdopen(fd, "w");
}

/* Unlike SIG_IGN, a handler is not passed on to the command. */
static void on_write_signal(int number)
{
}

static int open_file(const char *path)
{
	static char buffer[BUFFER_BYTES];

	signal(SIGPIPE, on_write_signal);
	signal(SIGXFSZ, on_write_signal);
	recorder.file = strcmp(path, "-") ? fopen(path, "we") : take_standard_output();
	if (recorder.file) {
		setvbuf(recorder.file, buffer, _IOFBF, sizeof(buffer));
		recorder.dumper = recorder.writer->open(recorder.file, fabric()->options.roce);
	}
	if (recorder.dumper && !fflush(recorder.file))
		return 0;
	log_error("cannot write %s: %m", path);
	return -EIO;
}

static int start_capture(const char *fabric)
{
	json_t *request = json_pack("{s:s, s:i, s:O}", "command", "capture", "kinds",
				    recorder.options.kinds, "hosts", recorder.options.hosts);
	json_t *reply = cli_call(fabric, request, &recorder.lease);
	struct capture *capture;

	if (!reply)
		return -EIO;
	capture = arena_at(number_of(reply, "capture"), sizeof(*capture));
	recorder.ring = &capture->ring;
	json_decref(reply);
	return 0;
}

static int start_timer(void)
{
	struct itimerspec ticks = { ns_to_timespec(TICK_NS), ns_to_timespec(TICK_NS) };
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	if (fd >= 0 && !timerfd_settime(fd, 0, &ticks, NULL))
		return fd;
	log_error("cannot make a timer: %m");
	return -EIO;
}

/* The file comes last but for the timer, so that a refusal leaves an older one whole. */
int recorder_start(const char *fabric, const struct recorder_options *options)
{
	recorder.options = *options;
	return load_writer() ?: start_capture(fabric) ?: open_file(options->path) ?: start_timer();
}

static bool wants_more(void)
{
	return recorder.written < recorder.options.count && !recorder.write_error;
}

/* A writer reads the clock after it has drawn its place, so times can be slightly out of order. */
static void write_packet(struct wire_packet *packet, u64 time)
{
	wire_add_crcs(packet);
	recorder.last_time = max(recorder.last_time, time);
	recorder.writer->write(recorder.dumper, recorder.last_time, packet);
	recorder.written++;
	if (ferror(recorder.file))
		recorder.write_error = errno;
}

/* Returns false if a writer holds up a packet before the ticket @end. */
static bool write_up_to(u64 end)
{
	struct wire_packet packet;
	u64 now = clock_now(), time;
	int err = 0;

	while (!err && recorder.ring->tail < end && wants_more()) {
		err = capture_ring_take(recorder.ring, &packet, &time, now);
		if (!err)
			write_packet(&packet, time);
	}
	if (fflush(recorder.file))
		recorder.write_error = errno;
	return err != -EAGAIN;
}

static void end_capture(void)
{
	u64 end = load_relaxed(&recorder.ring->head);

	while (!write_up_to(end))
		usleep(TICK_NS / NS_PER_US);
	recorder.dropped = load_relaxed(&recorder.ring->dropped);
	recorder.ring = NULL;
	close(recorder.lease);
}

/* The daemon has exited, or the file is a pipe that has lost its reader. */
static bool has_lost_an_end(void)
{
	struct pollfd ends[] = { { recorder.lease, 0, 0 }, { fileno(recorder.file), 0, 0 } };

	return poll(ends, ARRAY_SIZE(ends), 0) > 0;
}

bool recorder_step(int fd)
{
	u64 ticks;

	sys_read(fd, &ticks, sizeof(ticks));
	write_up_to(recorder.ring->tail + CAPTURE_SLOTS);
	if (!wants_more() || has_lost_an_end())
		end_capture();
	return recorder.ring;
}

int recorder_finish(void)
{
	if (recorder.ring)
		end_capture();
	if (fclose(recorder.file))
		recorder.write_error = errno;
	/* Closing a live view is a normal way to stop. */
	if (recorder.write_error && recorder.write_error != EPIPE) {
		log_error("cannot write %s: %s", recorder.options.path,
			  strerror(recorder.write_error));
		return -EIO;
	}
	log_error("%" PRIu64 " packet%s captured, %" PRIu64 " dropped", recorder.written,
		  recorder.written == 1 ? "" : "s", recorder.dropped);
	return 0;
}
