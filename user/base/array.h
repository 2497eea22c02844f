/* Growable arrays. A zeroed ARRAY is empty and ready to use. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define ARRAY_SIZE(fixed) (sizeof(fixed) / sizeof((fixed)[0]))

#define ARRAY(type) NAMED_ARRAY(, type)
/* The same as `struct tag`, which a function can take. */
#define NAMED_ARRAY(tag, type)                                                                     \
	struct tag {                                                                               \
		type *items;                                                                       \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

/* Appends a zeroed item and returns it, or NULL when out of memory. Earlier items may move. */
#define array__add(array)                                                                          \
	((typeof((array)->items))array__grow(&(array)->items, &(array)->count, &(array)->capacity, \
					     sizeof(typeof(*(array)->items))))

/* Appends a copy of the value, and returns the same as array__add(). */
#define array__push(array, ...)                                                                    \
	({                                                                                         \
		typeof((array)->items) pushed_ = array__add(array);                                \
		if (pushed_)                                                                       \
			*pushed_ = (__VA_ARGS__);                                                  \
		pushed_;                                                                           \
	})

#define array__for_each(item, array)                                                               \
	for (typeof (&*(array)->items)(item) = (array)->items;                                     \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

#define array__sort(array, compare)                                                                \
	((array)->count ? qsort((array)->items, (array)->count, sizeof(typeof(*(array)->items)),   \
				(compare))                                                         \
			: (void)0)

#define array__free(array)                                                                         \
	(free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void *array__grow(void *items, size_t *count, size_t *capacity, size_t item_size);

/* Any ARRAY, for code that is told the size of its items. */
struct __attribute__((may_alias)) records {
	char *items;
	size_t count;
	size_t capacity;
};

static inline void *records__add(struct records *records, size_t item_size)
{
	return array__grow(&records->items, &records->count, &records->capacity, item_size);
}
