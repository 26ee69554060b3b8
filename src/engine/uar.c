#include "engine/uar.h"

#include "base/sys.h"
#include "mlx5/pages.h"

#include <stdlib.h>
#include <sys/mman.h>

LIST(all_uars);

/* A mapping keeps its file open, so a child must not inherit it. */
static u64 *map_page(int fd, u32 id)
{
	u64 *page =
		sys_mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, UAR_OFFSET(id));

	if (page)
		sys_call(madvise, page, PAGE_BYTES, MADV_DONTFORK);
	return page;
}

struct uar *uar_get(u32 file, int fd, u32 id)
{
	struct uar *uar;

	list_for_each(struct uar, known, &all_uars, link) {
		if (known->file == file && known->id == id) {
			known->users++;
			return known;
		}
	}
	uar = malloc(sizeof(*uar));
	if (!uar)
		return NULL;
	*uar = (struct uar){
		.file = file, .id = id, .users = 1, .page = id ? map_page(fd, id) : NULL
	};
	list_init(&uar->watched);
	list_init(&uar->unhooked_queues);
	list_init(&uar->hooked_queues);
	list_add_tail(&all_uars, &uar->link);
	return uar;
}

void uar_put(struct uar *uar)
{
	if (--uar->users)
		return;
	if (uar->page)
		sys_call(munmap, uar->page, PAGE_BYTES);
	list_del(&uar->watched);
	list_del(&uar->link);
	free(uar);
}

/* They are forgotten, not freed: the child may lack their pages (engine/queue_pool.h). */
void uars_after_fork(void)
{
	list_init(&all_uars);
}
