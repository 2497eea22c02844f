/*
 * Says why a request was slow, by comparing it with the others of its row.
 *
 * A request is slow if it took half as long again as the median, and 10 ms more. What is usual is
 * the average of the requests that were not. The cause is the part of its time that grew the most.
 * Its size takes the blame for a part that any larger request would make grow. But if requests of a
 * like size were much quicker, they alone are what is usual. The place is the module and the
 * sampled function whose own time grew the most, if that accounts for much of the difference.
 */
#pragma once

#include "collect/requests.h"

/* Fills in the copy's size, its split, its cause and its explanation. It must have its stages. */
void causes__explain(const struct requests *requests, const struct request *request,
		     struct builder *builder, struct slow_request *copy);
