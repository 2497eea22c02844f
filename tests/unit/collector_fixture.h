/* A fresh collector for each test. */
#pragma once

#include "collect/collector.h"

static struct collector collector;

static int set_up(void **state)
{
	collector = (struct collector){ 0 };
	collector__begin(&collector, 1);
	return 0;
}

static int tear_down(void **state)
{
	collector__free(&collector);
	return 0;
}
