#include "daemon/mail.h"

#include "base/spin.h"
#include "daemon/daemon.h"
#include "daemon/watch.h"
#include "uapi/client.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <uv.h>

static int bell;

/* Calls come in runs, so after one the loop keeps turning for a moment, and looks for the next. */
static uv_idle_t lookout;
static struct spinner spinner;
static u64 looks_until;

static bool mail_waits(void)
{
	return load_relaxed(&objects()->reports_waiting) || load_relaxed(&objects()->calls_waiting);
}

static void read_mail(void)
{
	bool has_calls = load_relaxed(&objects()->calls_waiting);

	clients_read_reports();
	if (!has_calls)
		return;
	if (looks_until)
		spin_end(&spinner, true);
	clients_visit_waiting(&objects()->calls_waiting, connection_serve_mailbox);
	looks_until = spin_begin(&spinner);
}

static void look(uv_idle_t *idle)
{
	read_mail();
	if (looks_until && clock_now() > looks_until) {
		spin_end(&spinner, false);
		looks_until = 0;
	}
	if (!looks_until) {
		/* Pairs with the poster: either it sees that it must ring, or we see its mail. */
		exchange(&objects()->daemon_looks, false);
		if (!mail_waits()) {
			uv_idle_stop(idle);
			return;
		}
		store_relaxed(&objects()->daemon_looks, true);
	}
}

static void on_bell(void *unused)
{
	eventfd_t rings;

	store_relaxed(&objects()->daemon_looks, true);
	eventfd_read(bell, &rings);
	read_mail();
	uv_idle_start(&lookout, look);
}

int mail_start(void)
{
	uv_idle_init(uv_default_loop(), &lookout);
	bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (bell < 0)
		return -errno;
	return watch_start(bell, on_bell, NULL) ? bell : -ENOMEM;
}
