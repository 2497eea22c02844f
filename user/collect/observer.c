#include "collect/observer.h"

#include <stdlib.h>

void *extras__get(struct extra **list, const void *owner, size_t size)
{
	void *data = extras__find(*list, owner);
	struct extra *extra;

	if (data)
		return data;
	extra = calloc(1, sizeof(*extra) + size);
	if (!extra)
		return NULL;
	*extra = (struct extra){ *list, owner };
	*list = extra;
	return extra->data;
}

void extras__free(struct extra **list)
{
	for (struct extra *extra; (extra = *list); free(extra))
		*list = extra->next;
}
